"""Authors and years in NIPS papers: the top topics of a feature, and the top features of a topic."""

from reporting import arguments, both_ends, show, topic_names

import nommc

FORMULA = "~ authors + rw1(year)"


def main() -> None:
    args = arguments(__doc__, "nips.jsonl.gz")
    papers = args.data / "nips.jsonl.gz"
    fit = nommc.compile("dmr").fit(papers, formula=FORMULA, K=50, sweeps=500, seed=1, threads=args.threads)
    posterior, names = fit.posterior(samples=200), topic_names(fit)
    print(f"{len(posterior.terms):,} terms; {posterior.effective_samples:.0f} effective samples")

    author = next(term for term in posterior.terms if "Jordan" in term)
    show(f"Topics of {author}", posterior.top_topics(author, 3), names)
    topic = int(fit.estimate("phi")[:, fit.labels("w").index("reinforcement")].argmax())
    show(f"Features of topic {topic}, {names[topic]}", posterior.top_features(topic, 4))
    curve = posterior.curve("year")
    first, last = curve["year"].min(), curve["year"].max()
    show(f"{last} less {first}", both_ends(posterior.contrast({"year": last}, {"year": first})), names)
    nommc.plot_effects(curve, names=names).savefig(args.output / "nips.png")


if __name__ == "__main__":
    main()
