"""The Gaussian Markov random field on a regression's coefficients.

A tie is a combination of coefficients that is a standard normal, once multiplied by the root of its
precision: a lone coefficient, the step from one year to the next, or an edge of a graph.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from nommc.data.corpus import Design, Field

INTERCEPT_SIGMA = 10.0
PRECISION_RANGE = (1e-6, 1e12)


def _rows(size: int, *entries: tuple[Any, Any]) -> Any:
    """A row for each position of the entries, which are pairs of columns and values."""
    count = len(entries[0][0])
    columns = np.concatenate([np.asarray(column, np.int64) for column, _ in entries])
    values = np.concatenate([np.broadcast_to(value, count) for _, value in entries])
    return sparse.csr_array((values, (np.tile(np.arange(count), len(entries)), columns)), (count, size))


def _walk(field: Field) -> tuple[Any, Any, float]:
    """A gap counts in units of the usual one, so that a missing year allows a larger step."""
    size, at, gaps = field.size, np.arange(field.size), np.diff(field.positions)
    gaps = gaps / np.median(gaps) if len(gaps) else gaps
    span, level = max(float(gaps.sum()), 1), _rows(size, (at[:1], 1.0))
    if field.kind == "rw1":
        return _rows(size, (at[:-1], -(gaps**-0.5)), (at[1:], gaps**-0.5)), level, span
    before, after, root = 1 / gaps[:-1], 1 / gaps[1:], np.sqrt(2 / (gaps[:-1] + gaps[1:]))
    bends = _rows(
        size, (at[:-2], root * before), (at[1:-1], -root * (before + after)), (at[2:], root * after)
    )
    slope = _rows(size, (at[:-1][:1], -span / gaps[:1]), (at[1:2], span / gaps[:1]))
    return bends, sparse.vstack([level, slope]), span**3 / 3


def _ties(field: Field) -> tuple[Any, Any, float]:
    """The ties that have the field's precision; those that fix its level, and have the prior's sigma; and
    the precision at which the field moves by about one in all."""
    if field.kind in ("rw1", "rw2"):
        return _walk(field)
    size, at, none = field.size, np.arange(field.size), sparse.csr_array((0, field.size))
    if field.kind == "group":
        return _rows(size, (at, 1.0)), none, 1.0
    first, second, weight = np.array(field.edges, float).reshape(-1, 3).T
    edges = _rows(size, (first, -np.sqrt(weight)), (second, np.sqrt(weight)))
    return sparse.vstack([edges, _rows(size, (at, np.sqrt(field.shrink)))]), none, 1.0


class Gmrf:
    def __init__(self, design: Design, sigma: float) -> None:
        terms = len(design.terms)
        parts, owners, start, ranks, learned = [], [], list[float](), list[int](), list[bool]()
        lone = np.ones(terms, bool)
        self.names: list[tuple[str, str]] = []
        """For each precision, its field and, if it has one tie, that tie's levels."""
        for field in design.fields:
            ties, anchors, usual = _ties(field)
            at = np.arange(field.start, field.start + field.size)
            lone[at], count, each = False, ties.shape[0], field.learn == "vector"
            parts.append(sparse.vstack([ties, anchors / sigma]) @ _rows(terms, (at, 1.0)))
            owners += [len(start) + np.arange(count) * each, np.full(anchors.shape[0], -1)]
            ranks += [1] * count if each else [min(count, field.size)]
            start += [field.precision or usual / sigma**2] * (len(ranks) - len(start))
            learned += [field.learn != "none"] * (len(ranks) - len(learned))
            levels = [term[len(field.name) + 1 : -1] for term in design.terms[at[0] : at[-1] + 1]]
            spans = [" to ".join(pair) for pair in zip(levels, levels[field.size - count :], strict=False)]
            self.names += [
                (field.name, span)
                for span in ((spans if field.kind != "group" else levels) if each else [""])
            ]
        at = np.flatnonzero(lone)
        parts.append(_rows(terms, (at, 1 / np.where(at == 0, INTERCEPT_SIGMA, sigma))))
        self.ties = sparse.csr_array(sparse.vstack(parts))
        self.owner = np.concatenate([*owners, np.full(len(at), -1)])
        """Each tie's precision; -1 stands for a precision of one."""
        self.start, self.ranks, self.learned = np.array(start), np.array(ranks), np.array(learned, bool)

    def root(self, precisions: np.ndarray) -> Any:
        """The matrix R for which R'R is the coefficients' precision matrix."""
        scale = np.sqrt(np.append(precisions, 1)[self.owner]).repeat(np.diff(self.ties.indptr))
        return sparse.csr_array(
            (self.ties.data * scale, self.ties.indices, self.ties.indptr), self.ties.shape
        )

    def draw_precisions(
        self, precisions: np.ndarray, white: np.ndarray, copies: int, random: np.random.Generator
    ) -> np.ndarray:
        """Gibbs' step, given coefficients whose columns span that many independent copies of the field.
        A precision's prior is exponential, with its start as the mean."""
        if not self.learned.any():
            return precisions
        squares = np.bincount(self.owner + 1, ((self.ties @ white) ** 2).sum(1), len(precisions) + 1)[1:]
        drawn = random.standard_gamma(1 + self.ranks * copies / 2) / (1 / self.start + squares / 2)
        return np.where(self.learned, drawn.clip(*PRECISION_RANGE), precisions)
