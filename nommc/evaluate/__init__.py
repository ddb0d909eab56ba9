"""Measures of fitted models, each derived from the fit's script."""

from nommc.evaluate.chaining import chains
from nommc.evaluate.choosing import choose, summarise
from nommc.evaluate.comparing import align, distances, rhat, scaling, variation_of_information
from nommc.evaluate.metadata import feature_ranks, rank_features, similarity
from nommc.evaluate.plots import plot_by_idf, plot_choice, plot_scaling
from nommc.evaluate.prediction import baselines, by_idf, completion, token_probabilities
from nommc.evaluate.preparing import add_noise, boost, folds, split
from nommc.evaluate.quality import coherence, diversity, frex_terms, quality
from nommc.evaluate.reading import intrusion, top_documents, top_phrases
from nommc.evaluate.retrieval import average_precision, query, suggest, tag_information

__all__ = [
    "add_noise",
    "align",
    "average_precision",
    "baselines",
    "boost",
    "by_idf",
    "chains",
    "choose",
    "coherence",
    "completion",
    "distances",
    "diversity",
    "feature_ranks",
    "folds",
    "frex_terms",
    "intrusion",
    "plot_by_idf",
    "plot_choice",
    "plot_scaling",
    "quality",
    "query",
    "rank_features",
    "rhat",
    "scaling",
    "similarity",
    "split",
    "suggest",
    "summarise",
    "tag_information",
    "token_probabilities",
    "top_documents",
    "top_phrases",
    "variation_of_information",
]
