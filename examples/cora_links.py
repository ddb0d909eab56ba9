"""Rank the training papers that a held-out Cora paper is linked with, from its words alone."""

import numpy as np
import pandas as pd
from holdout import prepare, print_ranking

import nommc


def cosines(new: pd.DataFrame, old: pd.DataFrame) -> pd.DataFrame:
    first, second = (frame.div(np.linalg.norm(frame, axis=1), axis=0) for frame in (new, old))
    return first @ second.T


def main() -> None:
    train, test, settings = prepare(__doc__, "cora.jsonl.gz", topics=20)
    citing = train.explode("links").groupby("links")["id"].agg(list)
    linked = [
        [*cited, *citing.get(paper, [])] for paper, cited in zip(test["id"], test["links"], strict=True)
    ]
    papers = test[["id", "tokens"]]

    rtm = nommc.compile("rtm").fit(train, **settings)
    print_ranking("RTM, link rate", rtm.predict(papers), linked)

    lda = nommc.compile("lda").fit(train, **settings)
    for method, fit in {"RTM, cosine": rtm, "LDA, cosine": lda}.items():
        print_ranking(method, cosines(fit.transform(papers), fit.proportions(samples=10, thin=3)), linked)

    tokens = pd.concat([train, test]).set_index("id")["tokens"].explode()
    counts = tokens.groupby(level=0).value_counts().unstack(fill_value=0)
    weights = counts * np.log(len(train) / (1 + (counts.loc[train["id"]] > 0).sum()))
    print_ranking("tf-idf, cosine", cosines(weights.loc[test["id"]], weights.loc[train["id"]]), linked)


if __name__ == "__main__":
    main()
