"""HTML: the templates, a model's formulas, and what a notebook shows."""

from __future__ import annotations

from functools import cache
from importlib import resources
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from nommc.derive.notation import LATEX, conditional_lines, q_product
from nommc.display.drawing import draw
from nommc.display.overview import Overview
from nommc.plan.planner import Plan
from nommc.runtime.saving import Run

MOST_ROWS, TERMS = 50, 10
"""Of a fit's display."""


def asset(name: str) -> str:
    return resources.files("nommc.templates").joinpath(name).read_text("utf-8")


@cache
def _environment() -> Environment:
    return Environment(
        loader=FunctionLoader(asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _mathml(latex: str) -> Markup:
    """The LaTeX holds nothing from a script but checked names, numbers and operators."""
    from latex2mathml.converter import convert

    return Markup(convert("\\displaystyle " + latex.strip()))


def model_html(plan: Plan) -> str:
    """The diagram, the q-product and the full conditionals."""
    network = plan.network
    blocks = [[q_product(network, LATEX)]]
    blocks += [conditional_lines(network, step.conditional, LATEX) for step in plan.passes]
    formulas = [
        [_mathml(part) for line in block for part in line.replace("\\quad", "").split("&") if part.strip()]
        for block in blocks
    ]
    return render("model.html.j2", network=network, diagram=Markup(draw(network)), formulas=formulas)


def fit_html(run: Run, summary: str) -> str:
    """The topics, or the largest of them, with their shares and their top terms."""
    overview = Overview(run)
    shares = overview.tokens / max(overview.tokens.sum(), 1)
    shown = sorted((-shares).argsort(kind="stable")[:MOST_ROWS])
    terms = overview.summaries(TERMS)
    rows = [(overview.titles[k], shares[k], shares[k] / (shares.max() or 1), terms[k]) for k in shown]
    return render("fit.html.j2", summary=summary, rows=rows, total=len(shares))
