"""A fit as MALLET's files."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from nommc.analysis.topics import term_weights
from nommc.data.mallet import HEADING
from nommc.data.writing import Labelled, Labels, encode, inert, lines, parts_of, separated, stretches
from nommc.evaluate.common import by_topic, count_of
from nommc.export.files import Writer, write_folder
from nommc.export.flat import Flat
from nommc.fit import Fit
from nommc.runtime.saving import PathLike

IMPORT = (
    "mallet import-file --keep-sequence --preserve-case --token-regex '\\S+' "
    "--line-regex '^([^\\t]*)\\t([^\\t]*)\\t(.*)$'"
)
"""Reads corpus.txt token for token."""
DEFAULT_ALPHA_SUM = 5.0
"""MALLET's own."""


def write_mallet(
    fit: Fit, folder: PathLike, *, var: str | None = None, terms: int = 20, overwrite: bool = False
) -> list[Path]:
    """Writes state.gz, doc-topics.txt and topic-keys.txt; corpus.txt, which MALLET must import to continue
    from that state; and topics.csv, which gives each of its topic numbers the fit's node, topic and name."""
    files, terms = _Files(Flat(fit, var)), count_of("terms", terms)
    writers: dict[str, Writer] = {
        "state.gz": files.state,
        "doc-topics.txt": files.doc_topics,
        "topic-keys.txt": partial(files.topic_keys, terms),
        "corpus.txt": files.corpus,
        "topics.csv": files.topics,
    }
    return write_folder(folder, writers, overwrite)


def _spellings(terms: Iterable[Any]) -> list[str]:
    """Spaces separate MALLET's fields and tokens, so a term's become underscores. Terms stay distinct."""
    texts = list(map(str, terms))
    taken = set(texts)
    for number, text in enumerate(texts):
        if not text or re.search(r"\s", text):
            text = re.sub(r"\s", "_", text) or "_"
            while text in taken:
                text += "_"
            taken.add(text)
            texts[number] = text
    return texts


def _priors(flat: Flat) -> tuple[np.ndarray, float]:
    """MALLET has an alpha for each topic and one beta."""
    network, sources = flat.fit.model.network, flat.chain.sources
    betas = sources.dirichlet(flat.usage.nodes[0].name).values
    alphas, own = flat.shares.prior() if flat.shares else (np.zeros(1), False)
    alphas = np.atleast_2d(alphas) if own else np.full((1, 1), DEFAULT_ALPHA_SUM / flat.count)
    (edge, *more), hidden = flat.usage.nodes[0].edges, network.hidden[0]
    plain = (
        len(network.nodes) == 2 and not more and len(edge.row) == 1 and hidden.sequence == flat.words.sequence
    )
    plain = plain and own and not network.is_explicit(network.emitters(hidden.name)[0].node)
    if plain and not np.ptp(alphas, axis=0).any() and not np.ptp(betas):
        return np.broadcast_to(alphas[0], flat.count), float(betas.flat[0])
    warnings.warn(
        f"MALLET's files describe plain LDA, so they have this fit's topics and not all of {network.name}: "
        f"beta is a mean, and alpha {'a mean over documents' if own else 'its default'}.",
        stacklevel=4,
    )
    return np.broadcast_to(alphas.mean(0), flat.count), float(betas.mean())


class _Files:
    def __init__(self, flat: Flat) -> None:
        self.flat, self.tokens = flat, flat.fit.corpus.values[flat.words.name]
        self.terms = _spellings(flat.terms)
        self.ids = [inert(re.sub(r"[^\S ]", " ", str(name))) for name in flat.fit.corpus.ids]
        self.alpha, self.beta = _priors(flat)
        # MALLET numbers terms as it meets them, and refuses a state that numbers them otherwise.
        first = np.full(len(self.terms), len(self.tokens))
        np.minimum.at(first, self.tokens, np.arange(len(self.tokens)))
        self.numbers = np.argsort(np.argsort(first, kind="stable"))

    def state(self, stream: IO[bytes]) -> None:
        alpha = "".join(f"{value!r} " for value in self.alpha.tolist())
        stream.write(f"{HEADING}\n#alpha : {alpha}\n#beta : {self.beta!r}\n".encode())
        starts = self.flat.starts
        types = Labels([f"{number} {term}" for number, term in zip(self.numbers, self.terms, strict=True)])
        for rows in stretches(len(self.tokens)):
            at = np.arange(rows.start, rows.stop)
            documents = starts.searchsorted(at, "right") - 1
            rest = (at - starts[documents], Labelled(self.tokens[rows], types), self.flat.assignments[rows])
            stream.write(lines([documents, " NA ", *separated(rest, " ")]))

    def doc_topics(self, stream: IO[bytes]) -> None:
        shares, ids = self.flat.proportions(), Labels(self.ids)
        for rows in stretches(*shares.shape):
            documents = np.arange(rows.start, rows.stop)
            stream.write(lines(separated([documents, Labelled(documents, ids), *shares[rows].T], "\t")))

    def topic_keys(self, most: int, stream: IO[bytes]) -> None:
        """Only terms that the topic has, by count, and of equals the one that MALLET met later."""
        nodes = self.flat.usage.nodes
        rows = (counts for node in nodes for _, counts, _ in term_weights(self.flat.chain, node))
        for topic, counts in enumerate(rows):
            used = np.flatnonzero(counts)
            top = used[np.lexsort((-self.numbers[used], -counts[used]))[:most]]
            alpha = f"{self.alpha[topic]:.5f}".rstrip("0").rstrip(".")
            terms = inert("".join(f"{self.terms[term]} " for term in top))
            stream.write(f"{topic}\t{alpha}\t{terms}\n".encode())

    def corpus(self, stream: IO[bytes]) -> None:
        terms = np.array(self.terms, object)
        for name, (start, end) in zip(self.ids, pairwise(self.flat.starts.tolist()), strict=True):
            stream.write(f"{name}\tNA\t{' '.join(terms[self.tokens[start:end]])}\n".encode())

    def topics(self, stream: IO[bytes]) -> None:
        encode(parts_of(by_topic(self.flat.fit, self.flat.usage).rename_axis("number")), "csv", stream)
