"""Heinrich's expert finding on NIPS: ETT1 against the author-topic model.

A tenth of the papers are held out, and a third of the others lose their tag. No judgements of relevance come
with the corpus, so authorship and the hidden tags stand in for them.
"""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd
from thesis_models import show

import nommc
from nommc import Fit, evaluate

DEPTH = 10


def experts(papers: pd.DataFrame) -> dict[str, set[str]]:
    return dict(papers.explode("authors").explode("tags").dropna().groupby("tags")["authors"].agg(set))


def title_queries(fit: Fit, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """AP@10 of a held-out title: for its own authors, and for all who wrote under its tag."""
    known, terms, fields = set(fit.labels("x")), set(fit.labels("w")), experts(train)
    own, field = [], []
    for paper in test.itertuples():
        if words := [word for word in re.findall("[a-z]+", paper.title.lower()) if word in terms]:
            ranking = evaluate.query(fit, words, n=DEPTH)
            if authors := known & set(paper.authors):
                own.append(evaluate.average_precision(ranking, authors, DEPTH))
            field += [
                evaluate.average_precision(ranking, fields[tag], DEPTH) for tag in paper.tags if tag in fields
            ]
    return {"title, own authors": float(np.mean(own)), "title, field": float(np.mean(field))}


def tag_queries(fit: Fit, train: pd.DataFrame, shown: pd.DataFrame) -> dict[str, float]:
    """AP@10 for the authors whose every paper with the tag has lost it. A model without tags is asked for the
    words of the tag's name."""
    seen, terms, scores = experts(shown), set(fit.labels("w")), []
    for tag, authors in experts(train).items():
        words = [word for word in re.findall("[a-z]+", tag.lower()) if word in terms]
        if words and tag in seen and len(hidden := authors - seen[tag]) >= DEPTH:
            ranking = evaluate.query(fit, {"c": [tag]} if "c" in fit.corpus.values else words)
            scores.append(evaluate.average_precision(ranking.drop(list(seen[tag])), hidden, DEPTH))
    return {"tag": float(np.mean(scores))}


def missing_tags(fit: Fit, train: pd.DataFrame, shown: pd.DataFrame) -> dict[str, float]:
    if "c" not in fit.corpus.values:
        return {}
    lost = train[train["tags"].map(len) > shown["tags"].map(len)].set_index("id")["tags"].str[0]
    return {
        "lost tag first": float(
            (evaluate.suggest(fit, n=1).set_index("id")["tag"][lost.index] == lost).mean()
        )
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with nips.jsonl.gz")
    for name, default in {"topics": 100, "sweeps": 1000, "runs": 3, "threads": None}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument(
        "--boosts", type=int, nargs="+", default=[1, 20, 200], help="times to repeat each tag"
    )
    arguments = parser.parse_args()
    papers = pd.read_json(arguments.folder / "nips.jsonl.gz", lines=True).rename(columns={"tokens": "text"})
    train, test = evaluate.split(papers[["id", "title", "text", "authors", "tags"]])
    shown = train.assign(tags=[tags * bool(number % 3) for number, tags in enumerate(train["tags"])])
    ett1 = nommc.compile("ett1")
    models = {"ATM": (nommc.compile("atm"), shown)}
    models |= {f"ETT1, tags x{n}": (ett1, evaluate.boost(ett1, shown, "c", n)) for n in arguments.boosts}
    rows = {}
    for name, (model, data) in models.items():
        for seed in range(1, arguments.runs + 1):
            fit = model.fit(
                data, K=arguments.topics, sweeps=arguments.sweeps, seed=seed, threads=arguments.threads
            )
            row = (
                title_queries(fit, train, test)
                | tag_queries(fit, train, shown)
                | missing_tags(fit, train, shown)
            )
            row["MI, bits"] = evaluate.tag_information(fit, train["tags"])
            rows[name, seed] = row | evaluate.coherence(fit)[["coherence", "npmi"]].mean().to_dict()
    show(f"AP@{DEPTH} of queries, and measures of the topics", pd.DataFrame(rows).T)
    commonest = train["tags"].explode().value_counts(normalize=True).iloc[0]
    print(f"\nThe commonest tag has {commonest:.1%} of the tagged papers.")


if __name__ == "__main__":
    main()
