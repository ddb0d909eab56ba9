"""What liberal and conservative blogs wrote about in 2008, and when."""

import numpy as np
import pandas as pd
from reporting import arguments, both_ends, show, topic_names

import nommc

FORMULA = "~ rating + bs(day, df=10)"


def main() -> None:
    args = arguments(__doc__, "poliblog5k.jsonl.gz")
    posts = args.data / "poliblog5k.jsonl.gz"
    fit = nommc.compile("dmr").fit(posts, formula=FORMULA, K=20, sweeps=500, seed=1, threads=args.threads)
    posterior, names = fit.posterior(), topic_names(fit)
    print(f"{posterior.effective_samples:.0f} effective samples")

    contrast = posterior.contrast({"rating": "Liberal"}, {"rating": "Conservative"})
    show("Liberal less conservative proportions", both_ends(contrast), names)
    curve = posterior.curve("day")
    by_topic = curve.groupby("topic")["estimate"]
    peaks: pd.DataFrame = curve.loc[by_topic.idxmax()]
    show("The sharpest peaks", peaks.iloc[np.argsort(-(by_topic.max() / by_topic.median()))[:4]], names)
    curves = posterior.curve("day", {"rating": ["Liberal", "Conservative"]})
    nommc.plot_effects(curves, names=names).savefig(args.output / "poliblog.png")


if __name__ == "__main__":
    main()
