"""The `evaluate` command."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import nommc
from nommc import evaluate as measures
from nommc.analysis.effect_plots import check_plot_file
from nommc.analysis.heldout import words_of
from nommc.cli.arguments import Parser, UsageError, at_least, binding, check_output, given
from nommc.cli.reading import add_reading_flags, reading_options
from nommc.cli.results import add_table_output, table_format, write
from nommc.cli.terminal import note, one_line, show
from nommc.data import Corpus, read_new
from nommc.evaluate.common import table
from nommc.network.expr import DOCUMENTS

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Request:
    args: argparse.Namespace
    fit: nommc.Fit

    def flags(self, *names: str) -> dict[str, Any]:
        return given(**{name: getattr(self.args, name) for name in names})

    @property
    def effort(self) -> dict[str, Any]:
        return self.flags("particles", "resample", "var")

    @property
    def topics(self) -> dict[str, Any]:
        return self.flags("n", "var")

    @cached_property
    def new(self) -> Corpus:
        if self.args.data is None:
            raise UsageError(f"--show {self.args.show} needs new documents after the fit")
        corpus = read_new(
            self.fit.model.network, self.fit.corpus, self.args.data, **reading_options(self.args)
        )
        self.tell(corpus.notices)
        return corpus

    @cached_property
    def fits(self) -> dict[str, nommc.Fit]:
        others = {path: nommc.load(path, threads=self.args.threads) for path in self.args.against}
        return {self.args.fit: self.fit} | others

    def tell(self, notices: tuple[str, ...]) -> None:
        if notices and not self.args.quiet:
            note("\n".join(notices))

    def quality(self) -> pd.DataFrame:
        return measures.quality(self.fit, **self.flags("reference", "window"), **self.topics)

    def documents(self) -> pd.DataFrame:
        scores = self.fit.heldout(self.new, **self.effort)
        self.tell(scores.attrs["notices"][len(self.new.notices) :])
        frame = scores.rename("nats").to_frame()
        if self.args.baselines:
            others = measures.baselines(self.fit, self.new, **self.effort, **self.flags("features"))
            frame = frame.join(others.add_suffix("_nats"))
        frame.attrs = scores.attrs
        return frame


def _summary(request: Request) -> pd.DataFrame:
    fit, rows = request.fit, list[tuple[str, Any, str]]()
    words = words_of(fit.model.network, request.args.var)
    if request.args.data is not None:
        scores = request.documents()
        tokens = scores.attrs["tokens"]
        rows += [("documents", len(scores), ""), ("tokens", tokens, "scored")]
        rows += [
            ("unknown", scores.attrs["unknown"], "tokens skipped"),
            ("heldout", scores["nats"].sum(), "nats"),
        ]
        rows += [
            (name.removesuffix("nats") + "per_token", logs.sum() / tokens, "nats")
            for name, logs in scores.items()
            if tokens
        ]
        rows.append(("perplexity", scores.attrs["perplexity"], "exp(-nats a token)"))
        if words.sequence != DOCUMENTS:
            completed = measures.completion(fit, request.new, **request.effort).attrs["perplexity"]
            rows.append(("completion_perplexity", completed, "of the second halves, given the first"))
    if words.range and len(fit.labels(words.name)) > 1:
        topics, units = request.quality(), {"coherence": "nats, ", "npmi": "-1 to 1, "}
        rows += [
            (name, topics[name].mean(), units.get(name, "0 to 1, ") + "mean over topics")
            for name in ("coherence", "npmi", "exclusivity", "frex")
        ]
        rows.append(
            ("diversity", measures.diversity(fit, **request.flags("var")), "share of distinct top terms")
        )
    if not rows:
        raise UsageError(f"{words.name} has no terms to score; give new documents for a held-out figure")
    return table(rows, columns=["measure", "value", "unit"], dtype=object)


def _by_idf(request: Request) -> pd.DataFrame:
    if request.args.data is None:
        raise UsageError("--show idf needs new documents after the fit")
    options = request.effort | reading_options(request.args)
    sums = measures.by_idf(
        {
            name: measures.token_probabilities(fit, request.args.data, **options)
            for name, fit in request.fits.items()
        }
    )
    if request.args.plot:
        measures.plot_by_idf(sums, request.args.plot)
    return sums


def _intrusion(request: Request) -> pd.DataFrame:
    if request.args.key is None:
        raise UsageError("--show intrusion needs --key FILE, for the answers")
    questions, key = measures.intrusion(request.fit, **request.topics, **request.flags("seed"))
    write(key, request.args.key, None)
    return questions


def _distances(request: Request) -> pd.DataFrame:
    distances = measures.distances(request.fits, **request.flags("max_idf", "var"))
    if request.args.plot:
        measures.plot_scaling(distances, request.args.plot)
    return distances


def _alignment(request: Request) -> pd.DataFrame:
    if len(request.args.against) != 1:
        raise UsageError("--show alignment needs one other fit: --against FIT")
    return measures.align(request.fit, request.fits[request.args.against[0]], **request.flags("var"))


def _rhat(request: Request) -> pd.DataFrame:
    frame = measures.rhat(request.fits, **request.flags("var"))
    return frame.assign(log_joint=frame.attrs["log_joint"])


def _query(request: Request) -> pd.DataFrame:
    if not request.args.query:
        raise UsageError("--show query needs --query TEXT")
    network, parts = request.fit.model.network, {}
    for text in request.args.query:
        name, terms = (
            binding(text) if text.partition("=")[0] in network.variables else (request.args.var, text)
        )
        if (name := words_of(network, name).name) in parts:
            raise UsageError(f"--query gives {name} twice; put all its terms in one")
        parts[name] = terms
    ranking = measures.query(request.fit, parts, request.args.node, n=request.args.n or 10)
    request.tell(ranking.attrs["notices"])
    return ranking


def _ranking(request: Request) -> dict[str, Any]:
    return request.effort | request.flags("features") | {"word_counts": request.args.baselines}


TABLES: dict[str, tuple[str, Callable[[Request], pd.DataFrame]]] = {
    "summary": ("held-out probability of DATA, if given, and mean topic quality", _summary),
    "documents": ("each new document's log probability in nats", Request.documents),
    "tokens": ("each new token's", lambda r: measures.token_probabilities(r.fit, r.new, **r.effort)),
    "idf": ("its sum up to each IDF, for the fit and those --against", _by_idf),
    "topics": ("each topic's coherence, NPMI, exclusivity and FREX", Request.quality),
    "frex": ("frequent and exclusive terms", lambda r: measures.frex_terms(r.fit, **r.topics)),
    "top-documents": ("each topic's documents", lambda r: measures.top_documents(r.fit, **r.topics)),
    "phrases": ("runs of words in one topic", lambda r: measures.top_phrases(r.fit, **r.topics)),
    "intrusion": ("word-intrusion questions; the answers go to --key", _intrusion),
    "distances": ("variation of information in nats, with the fits --against", _distances),
    "alignment": ("matching topics of the fit --against", _alignment),
    "rhat": ("R-hat of the fit and the chains --against, after alignment", _rhat),
    "features": (
        "log p(words | each feature alone)",
        lambda r: measures.rank_features(r.fit, r.new, **_ranking(r)),
    ),
    "feature-ranks": (
        "precision at 1, and the ranks of real and --noise features",
        lambda r: measures.feature_ranks(r.fit, r.new, r.args.noise, **_ranking(r)).to_frame(),
    ),
    "similarity": (
        "between features, or the rows of --node; all pairs, or those --like one",
        lambda r: measures.similarity(r.fit, r.args.like, **r.flags("features", "node", "var")).iloc[
            : r.args.n
        ],
    ),
    "query": ("authors, or the rows of --node, by the likelihood of --query", _query),
    "tags": (
        "likely tags that documents, or the rows of --node, lack",
        lambda r: measures.suggest(r.fit, r.new if r.args.data else None, **r.topics, **r.flags("node")),
    ),
    "tag-information": (
        "mutual information in bits between tags and topics",
        lambda r: table({"bits": [measures.tag_information(r.fit, **r.flags("node", "var"))]}),
    ),
}
USES = {
    "data": ("summary", "documents", "tokens", "idf", "features", "feature-ranks", "tags"),
    "against": ("idf", "distances", "alignment", "rhat"),
    "plot": ("idf", "distances"),
    "baselines": ("summary", "documents", "features", "feature-ranks"),
    "reference": ("summary", "topics"),
    "window": ("summary", "topics"),
    "max_idf": ("distances",),
    "key": ("intrusion",),
    "noise": ("feature-ranks",),
    "like": ("similarity",),
    "query": ("query",),
}
"""The tables that each argument applies to. Elsewhere it is refused, rather than passed over."""
IMPLIED = {"query": "query", "like": "similarity", "key": "intrusion", "against": "distances"}


def add_effort(parser: Parser) -> None:
    add = parser.add_argument
    add("--particles", type=at_least(1), metavar="N", help="of the left-to-right estimator (default 20)")
    add("--resample", type=at_least(0), metavar="N", help="earlier tokens drawn again for each (default 256)")
    add("--baselines", action="store_true", help="score the unigram, word-count and symmetric baselines too")
    add("--threads", type=at_least(1), metavar="N", help="changes the speed, never the result")
    add("--plot", metavar="FILE", help="a figure: .png, .svg or .pdf; needs matplotlib")
    add("-q", "--quiet", action="store_true", help="print no notices")
    add_table_output(parser, "a table")


def declare_evaluate(parser: Parser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "tables:\n" + "\n".join(f"  {name:16} {about}" for name, (about, _) in TABLES.items())
    add = parser.add_argument
    add("fit", metavar="FIT", help="a saved fit")
    add("data", metavar="DATA", nargs="?", help="new documents")
    add("--show", choices=TABLES, metavar="TABLE", help="one of the tables below (default: summary)")
    add("--var", metavar="NAME", help="the observed variable (default: the words)")
    add("-n", type=at_least(1), metavar="N", help="terms, documents, phrases or rows to take")
    add("--reference", metavar="DATA", help="the documents that coherence counts in (default: the fit's)")
    add("--window", type=at_least(2), metavar="N", help="count in sliding windows, not in documents")
    add("--against", action="extend", nargs="+", default=[], metavar="FIT", help="other fits")
    add("--max-idf", type=float, metavar="X", help="compare only the tokens of terms up to this IDF")
    add("--key", metavar="FILE", help="where the answers to the intrusion questions go")
    add("--seed", type=at_least(0), metavar="N", help="of the intrusion questions (default 0)")
    add("--features", metavar="NAME", help="the set, design or label that holds the features")
    add("--noise", action="extend", nargs="+", default=[], metavar="LABEL", help="features that are noise")
    add("--like", metavar="LABEL", help="the feature to compare the others with")
    add("--query", action="append", metavar="[VAR=]TEXT", help="such as 'spike trains', or c=vision")
    add("--node", metavar="NAME", help="the node whose rows are ranked (default: the authors')")
    add_effort(parser)
    add_reading_flags(parser, new=True)


def evaluate(args: argparse.Namespace) -> None:
    args.show = args.show or next((name for flag, name in IMPLIED.items() if getattr(args, flag)), "summary")
    for flag, tables in USES.items():
        if getattr(args, flag) and args.show not in tables:
            name = "DATA" if flag == "data" else "--" + flag.replace("_", "-")
            raise UsageError(
                f"--show {args.show} has no use for {name}, which goes with: {', '.join(tables)}"
            )
    check_outputs(args, [args.key], [args.fit, args.data, args.reference, args.vocab_file, *args.against])
    print_table(TABLES[args.show][1](Request(args, nommc.load(args.fit, threads=args.threads))), args)


def check_outputs(args: argparse.Namespace, more: list[str | None], inputs: list[str | None]) -> None:
    outputs = [path for path in (args.output, args.plot, *more) if path]
    if len(set(outputs)) < len(outputs):
        raise UsageError("two of the outputs have the same name")
    for path in outputs:
        check_output(path, *inputs)
    if args.plot:
        check_plot_file(args.plot)


def print_table(frame: pd.DataFrame, args: argparse.Namespace) -> None:
    if args.output or args.to:
        write(frame, args.output, table_format(args, "csv"))
    else:
        show_table(frame)


def show_table(frame: pd.DataFrame) -> None:
    """In columns, with numbers to the right."""
    columns = [(frame.index.name, frame.index)] * bool(frame.index.name) + list(frame.items())
    lines = []
    for name, cells in columns:
        texts = [one_line(name), *map(_cell, cells)]
        pad = str.ljust if any(isinstance(cell, str) for cell in cells) else str.rjust
        width = max(map(len, texts))
        lines.append([pad(text, width) for text in texts])
    show("\n".join("  ".join(row).rstrip() for row in zip(*lines, strict=True)))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.4f}" if abs(value) < 1000 else f"{value:.1f}"
    return one_line(value)
