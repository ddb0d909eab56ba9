"""A fit as the arguments of pyLDAvis, and chains as those of ArviZ."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from inspect import signature
from typing import IO, Any

import numpy as np

from nommc.analysis.heldout import words_of
from nommc.analysis.naming import titles
from nommc.analysis.topics import default_topics
from nommc.errors import Error, ScriptError
from nommc.evaluate.common import chain_of, count_of, run_of
from nommc.evaluate.comparing import aligned_draws, check_chains
from nommc.export.flat import Flat
from nommc.fit import Fit
from nommc.runtime.priors import nodes_of
from nommc.runtime.regressed import Regressed
from nommc.runtime.sampling import average

SAMPLES, THIN = 100, 5


def pyldavis(fit: Fit, var: str | None = None) -> dict[str, Any]:
    """The arguments of `pyLDAvis.prepare`, with the topics in the fit's order."""
    flat = Flat(fit, var)
    return {
        "topic_term_dists": flat.usage.probabilities(),
        "doc_topic_dists": flat.proportions(),
        "doc_lengths": np.diff(flat.starts),
        "vocab": list(map(str, flat.terms)),
        "term_frequency": np.bincount(fit.corpus.values[flat.words.name], minlength=len(flat.terms)),
        "sort_topics": False,
        "start_index": 0,
    }


def traces(
    fits: Fit | Sequence[Fit], samples: int = SAMPLES, thin: int = THIN, var: str | None = None
) -> dict[str, Any]:
    """Samples from copies of one or more chains, as `posterior`, `coords` and `dims`. Each array has the axes
    chain and draw first, and the topics of every chain are aligned to the first's."""
    chains = list(
        fits.values() if isinstance(fits, Mapping) else fits if isinstance(fits, Sequence) else [fits]
    )
    if not chains:
        raise ScriptError("traces need at least one fit")
    samples, thin = count_of("samples", samples, 2), count_of("thin", thin)
    if not words_of(chain_of(chains[0]).plan.network, var).range:  # real values have no terms to align by
        check_chains(chains)
        joint = np.array([_log_joints(fit, samples, thin) for fit in chains])
        return {"posterior": {"log_joint": joint}, "coords": {}, "dims": {}}
    drawn, flat = aligned_draws(chains, samples, thin, var), Flat(chains[0], var)
    joint, shares, terms = drawn.parts(drawn.values)
    topics = flat.titles()
    pairs = [
        f"{topic}: {flat.terms[term]}" for topic, top in zip(topics, drawn.top, strict=True) for term in top
    ]
    found: dict[str, Any] = {
        "posterior": {"log_joint": joint, "share": shares, "probability": terms.reshape(*joint.shape, -1)},
        "coords": {"topic": topics, "topic_term": pairs},
        "dims": {"share": ["topic"], "probability": ["topic_term"]},
    }
    for name, draws, axes in _coefficients(chains, flat, drawn.orders, samples, thin):
        found["posterior"][name], found["dims"][name] = draws, list(axes)
        found["coords"] |= axes
    return found


def _log_joints(fit: Fit, samples: int, thin: int) -> list[float]:
    found = []

    def take() -> np.ndarray:
        found.append(fit.log_joint())
        return np.zeros(1)

    average(run_of(fit).driver, take, samples, thin)
    return found


def _coefficients(
    chains: list[Fit], flat: Flat, orders: list[np.ndarray], samples: int, thin: int
) -> Iterator[tuple[str, np.ndarray, dict[str, list[str]]]]:
    """The draws of each regression prior. Other outcomes than the topics cannot be aligned across chains."""
    network = flat.chain.plan.network
    for name, hyper in flat.chain.sources.hypers.items():
        output = nodes_of(network, name)[0].edges[0].output
        aligned = flat.shares is not None and output == default_topics(flat.chain)[1]
        if not isinstance(hyper, Regressed) or not (aligned or len(chains) == 1):
            continue
        posteriors = [fit.posterior(name, samples=samples, thin=thin) for fit in chains]
        draws = [
            each.draws[..., order] if aligned else each.draws
            for each, order in zip(posteriors, orders, strict=True)
        ]
        outcomes = list(map(str, titles(posteriors[0].topics, chains[0].names(output))))
        axes = {f"{name}_term": posteriors[0].terms, "topic" if aligned else f"{name}_outcome": outcomes}
        yield f"{name}_coefficients", np.array(draws), axes


def to_arviz(
    fits: Fit | Sequence[Fit], samples: int = SAMPLES, thin: int = THIN, var: str | None = None
) -> Any:
    """`traces` in the container of the installed ArviZ."""
    try:
        import arviz
    except ImportError:
        raise Error(
            "this needs ArviZ: pip install 'nommc[arviz]'. traces() has the same without it"
        ) from None
    found = traces(fits, samples, thin, var)
    if "posterior" in signature(arviz.from_dict).parameters:  # before ArviZ 1.0
        return arviz.from_dict(**found)
    return arviz.from_dict({"posterior": found.pop("posterior")}, **found)


def write_json(value: Any, stream: IO[bytes]) -> None:
    """An array is spelt out a row at a time, since it is many times larger as Python's numbers."""
    if isinstance(value, Mapping):
        entries, ends = [(f"{json.dumps(key)}:", each) for key, each in value.items()], "{}"
    elif isinstance(value, np.ndarray) and value.ndim > 1:
        entries, ends = [("", row) for row in value], "[]"
    else:
        stream.write(json.dumps(value, default=np.ndarray.tolist, separators=(",", ":")).encode())
        return
    stream.write(ends[0].encode())
    for number, (key, each) in enumerate(entries):
        stream.write(f"{',' * bool(number)}{key}".encode())
        write_json(each, stream)
    stream.write(ends[1].encode())
