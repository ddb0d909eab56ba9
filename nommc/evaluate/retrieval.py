"""Expert finding and its measures: queries on a node's rows, missing tags, and average precision."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from nommc.analysis import clusterings
from nommc.analysis.baselines import term_counts
from nommc.analysis.heldout import words_of
from nommc.analysis.queries import holders, mixtures, node_to_rank, row_labels
from nommc.analysis.topics import Shares, best, variable_named
from nommc.data import read_new
from nommc.data.cells import entries, is_list
from nommc.data.lexicon import Lexicon
from nommc.data.messages import some
from nommc.data.recipe import Recipe
from nommc.data.table import Table
from nommc.data.text import Tokenizer
from nommc.errors import DataError, ScriptError
from nommc.evaluate.common import chain_of, count_of, matrix, table, usage_of
from nommc.fit import Fit
from nommc.network.expr import Var
from nommc.network.model import Network, Variable

if TYPE_CHECKING:
    import pandas as pd


def query(
    fit: Fit, terms: Any, node: str | None = None, var: str | None = None, n: int | None = None
) -> pd.DataFrame:
    """The rows of a node, the likeliest first, by log p(query | row) in nats: the sum over the query's terms
    of the log of the row's mixture of topics. The default rows are the authors, or else the documents.

    `terms` is a text, which is cut as the training texts were, or a list of terms; `var` says of which
    variable. A mapping such as `{"w": "spike trains", "c": ["neuroscience"]}` asks for several at once.
    """
    chain, network = chain_of(fit), fit.model.network
    parts = terms if isinstance(terms, Mapping) else {var: terms}
    if not parts:
        raise DataError("the query is empty")
    ranked = node_to_rank(network, words_of(network, next(iter(parts))), node)
    labels, notices = row_labels(chain, ranked), list[str]()
    scores = np.zeros(len(labels))
    for name, own in parts.items():
        words = words_of(network, name)
        mixture = mixtures(chain, node_to_rank(network, words, ranked.name), words)
        numbers, times = np.unique(_numbers(fit, words, own, notices), return_counts=True)
        with np.errstate(divide="ignore"):
            scores += (np.log(mixture.at(numbers)) * times).sum(1)
    order = np.argsort(-scores, kind="stable")[: None if n is None else count_of("n", n)]
    frame = matrix(scores[order, None], (labels[row] for row in order), ["log_likelihood"], ranked.name)
    frame.attrs = {"unit": "nats", "notices": tuple(notices)}
    return frame


def _numbers(fit: Fit, words: Variable, terms: Any, notices: list[str]) -> list[int]:
    numbers = {str(label): number for number, label in enumerate(fit.labels(words.name))}
    rules = Recipe.from_json(fit.corpus.recipe).text.get(words.name)
    if isinstance(terms, str) and terms not in numbers and rules:
        lexicon = Lexicon()
        codes = np.frombuffer(Tokenizer(rules, lexicon, None)(terms), np.int32)
        terms = _joined([str(lexicon.terms[code]) for code in codes], numbers, rules.phrases)
    wanted = [str(term) for term in (terms if is_list(terms) else entries(terms))]
    unknown = [term for term in wanted if term not in numbers]
    if len(unknown) == len(wanted):
        raise DataError(
            f"the fit knows no term of the query on {words.name}: {some(unknown) or 'it is empty'}"
        )
    if unknown:
        notices.append(f"{words.name}: skipped what the fit does not know: {some(unknown)}.")
    return [numbers[term] for term in wanted if term in numbers]


def _joined(tokens: list[str], terms: Collection[str], phrases: Collection[str]) -> list[str]:
    """The tokens with the fit's phrases joined, the longest first."""
    lengths, joined = sorted({len(phrase.split()) for phrase in phrases}, reverse=True), []
    at = 0
    while at < len(tokens):
        length = next((n for n in lengths if "_".join(tokens[at : at + n]) in terms), 1)
        joined.append("_".join(tokens[at : at + length]))
        at += length
    return joined


def average_precision(ranking: Any, relevant: Collection[Any], k: int = 5) -> float:
    """AP@k: the precisions at the relevant ranks up to k, summed and divided by the most there could be. The
    ranking is a list, or a table from `query`."""
    relevant = set(relevant)
    if not relevant:
        raise DataError("average precision needs at least one relevant item")
    items = dict.fromkeys(islice(ranking.index if hasattr(ranking, "iloc") else ranking, count_of("k", k)))
    ranks = [rank for rank, item in enumerate(items, 1) if item in relevant]
    return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / min(k, len(relevant))


def _tags_of(network: Network, var: str | None) -> Variable:
    if var is not None:
        return variable_named(network, var, observed=True)
    words = words_of(network, None)
    for item in network.data.values():
        if item.kind in ("labels", "links") and item.name != words.name and network.emitters(item.name):
            return network.variables[item.name]
    raise ScriptError(f"{network.name} emits no labels beside its words; ett1, corr_lda and link_lda do")


def suggest(
    fit: Fit, data: Any = None, n: int = 5, var: str | None = None, node: str | None = None, **options: Any
) -> pd.DataFrame:
    """The likeliest tags that each document lacks, from the topics of its words. The documents are new ones,
    or else the fit's. With `node`, they are its rows instead, such as authors, who have their documents'
    tags."""
    chain, network = chain_of(fit), fit.model.network
    tags, corpus = _tags_of(network, var), fit.corpus
    if node is not None:
        if data is not None:
            raise ScriptError("give new documents or a node, not both")
        ranked = node_to_rank(network, tags, node)
        names, chances = row_labels(chain, ranked), mixtures(chain, ranked, tags).at()
        having = holders(chain, ranked) @ term_counts(corpus, tags)
    else:
        topics, twin = usage_of(fit, tags.name).probabilities(), _twin(fit, tags)
        corpus = corpus if data is None else read_new(network, corpus, data, **options)
        shares = fit.proportions(twin) if data is None else fit.transform(corpus, twin)
        names, chances, having = list(corpus.ids), shares.to_numpy() @ topics, term_counts(corpus, tags)
    chances[having.nonzero()] = -1
    labels = fit.labels(tags.name)
    rows = [
        (name, rank, labels[tag], own[tag])
        for name, own, top in zip(names, chances, best(chances, count_of("n", n)), strict=True)
        for rank, tag in enumerate(top, 1)
        if own[tag] >= 0
    ]
    return table(rows, columns=[node or "id", "rank", "tag", "probability"])


def _twin(fit: Fit, tags: Variable) -> str:
    """The words' topic, if the tags' topic has the same range, and so the same meaning."""
    network, topic = fit.model.network, Shares(chain_of(fit), None).variable
    match [edge.row for edge in network.emitters(tags.name)]:
        case [(Var(name, 0),)] if topic and network.variables[name].range == topic.range:
            return topic.name
    raise ScriptError(
        f"{tags.name} and the words have no topics in common; name a node whose rows get the tags"
    )


def tag_information(
    fit: Fit, tags: Iterable[Any] | None = None, node: str | None = None, var: str | None = None
) -> float:
    """The mutual information, in bits, between two soft clusterings of a node's rows, by default the authors:
    by the tags of their documents, and by their topics. Each row that has a tag counts alike.

    `tags` has a cell for each training document, so a model that never saw them can be measured too. Without
    it, they are the fit's variable `var`.
    """
    chain, network = chain_of(fit), fit.model.network
    words = words_of(network, None)
    ranked = node_to_rank(network, words, node)
    tagged = (
        term_counts(fit.corpus, _tags_of(network, var))
        if tags is None
        else _incidence(tags, len(fit.corpus.ids))
    )
    counts = (holders(chain, ranked) @ tagged).toarray()
    topics = np.hstack([weights for weights, _ in mixtures(chain, ranked, words).parts])
    rows = counts.any(1)
    if not rows.any():
        raise DataError("no document has a tag")
    joint = (counts[rows] / counts[rows].sum(1, keepdims=True)).T @ topics[rows]
    return clusterings.mutual_information(joint) / float(np.log(2))


def _incidence(tags: Iterable[Any], documents: int) -> Any:
    from scipy.sparse import csr_array

    cells, numbers = list(Table({"tags": list(tags)}).each("tags", entries)), dict[str, int]()
    if len(cells) != documents:
        raise DataError(
            f"tags must have a cell for each of the {documents:,} documents, and has {len(cells):,}"
        )
    values = [numbers.setdefault(str(tag), len(numbers)) for cell in cells for tag in cell]
    offsets = np.cumsum([0, *map(len, cells)])
    return csr_array(
        (np.ones(len(values)), np.array(values, int), offsets), (documents, max(len(numbers), 1))
    )
