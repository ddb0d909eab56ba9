"""Predict the ratings of held-out film reviews, with supervised LDA and with LDA and then a regression."""

import numpy as np
from holdout import prepare

import nommc


def main() -> None:
    train, test, settings = prepare(__doc__, "movie-scale.jsonl.gz", topics=20)
    reviews, ratings = test[["id", "text"]], test["rating"].to_numpy()
    # Words in over a quarter of the reviews say little, and those in under five are mostly names.
    settings |= {"min_df": 5, "max_df": 0.25}

    slda = nommc.compile("slda").fit(train, **settings)
    lda = nommc.compile("lda").fit(train, **settings)
    slopes = np.linalg.lstsq(lda.proportions(samples=10, thin=3), train["rating"])[0]
    predictions = {"sLDA": slda.predict(reviews)["r"], "LDA + regression": lda.transform(reviews) @ slopes}
    for method, predicted in predictions.items():
        print(f"{method:17} held-out R² {1 - np.mean((ratings - predicted) ** 2) / ratings.var():.3f}")

    terms, coefficients = slda.top_terms(8).groupby("topic")["term"].agg(" ".join), slda.estimate("eta")
    print("\nrating  terms")
    for topic in np.argsort(coefficients):
        print(f"{coefficients[topic]:6.2f}  {terms[topic]}")


if __name__ == "__main__":
    main()
