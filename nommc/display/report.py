"""One HTML file that shows a fit, and needs no network and no server."""

from __future__ import annotations

import base64
import hashlib
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from nommc.display import facets, trends
from nommc.display.content import Content
from nommc.display.markup import asset, model_html, render
from nommc.display.overview import Overview
from nommc.display.source import Source
from nommc.errors import DataError
from nommc.plan.report import explain
from nommc.runtime.saving import Run

SCRIPTS = ("report_base.js", "report_charts.js", "report_cards.js", "report_views.js")
TRACE_POINTS = 1000


def _content(
    overview: Overview,
    source: Source,
    by: Sequence[str],
    documents: int,
    sample: trends.MakePosterior | None,
    notices: list[str],
) -> dict[str, Any]:
    content = Content(overview, source, documents)
    for facet in (*facets.levels(overview), *facets.members(overview)):
        content.add_facet(facet)
    for column in by:
        content.add_column(column)
    for trend in trends.modelled(overview, sample, notices):
        content.add_trend(trend)
    content.add_correlations()
    if source.given and not source.texts:
        notices.append("The data has no column of the fit's text, so documents are shown as their terms.")
    plain, excerpts = content.plain(), content.excerpts
    if excerpts.unmatched:
        notices.append(
            f"The text of {excerpts.unmatched:,} of the {len(excerpts.quoted):,} documents shown lacks their "
            "terms, so the terms stand in for it. Is this the data that was fitted, in the same order?"
        )
    return plain


def _fingerprint(run: Run, overview: Overview) -> str:
    """Under which a browser keeps names that are not yet in the fit."""
    return f"{run.settings.seed}-{run.driver.sweeps}-{zlib.crc32(overview.assignments.tobytes()):x}"


def page(
    run: Run,
    heading: str | None,
    by: Sequence[str],
    documents: int,
    sample: trends.MakePosterior | None,
    **reading: Any,
) -> tuple[str, list[str]]:
    """The page, and the notices that arose in making it."""
    overview, chain, notices = Overview(run), run.driver.chain, list[str]()
    data: dict[str, Any] = {"groups": [], "flows": [], "trends": [], "vocabulary": [], "documents": []}
    if overview.nodes:
        source = Source(overview.corpus, overview.words.name, by=by, **reading)
        data = _content(overview, source, by, documents, sample, notices)
    elif reading.get("data") is not None:
        raise DataError("the model has no topics, so a report has no use for its data")
    trace = [point for point in run.driver.trace if np.isfinite(point[1])]
    data |= {"trace": trace[:: len(trace) // TRACE_POINTS + 1], "key": _fingerprint(run, overview)}
    script, sizes = '"use strict";\n' + "\n".join(map(asset, SCRIPTS)), chain.columns.sizes
    facts = [f"{len(overview.corpus.ids):,} documents", f"{len(overview.assignments):,} tokens"]
    facts += [f"{n} = {sizes[n]:,}" for n, declared in overview.network.ranges.items() if not declared.per]
    html = render(
        "report.html.j2",
        heading=heading or overview.network.name,
        facts=[*facts, f"{run.driver.sweeps:,} sweeps", f"seed {run.settings.seed}"],
        model=Markup(model_html(chain.plan)),
        source=run.script.strip(),
        plan=explain(chain.plan),
        # Those of the fit may name its file and its documents.
        notices=notices,
        style=Markup(asset("report.css")),
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without "<", no text can end the element that holds it.
        data=Markup(
            json.dumps(data, separators=(",", ":"), allow_nan=False, default=str).replace("<", "\\u003c")
        ),
    )
    return html, notices
