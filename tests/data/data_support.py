"""Shipped networks, and corpora decoded back to plain lists."""

import json
from functools import cache
from importlib.resources import files
from itertools import pairwise

from nommc.data import pack, read_corpus, read_new, unpack, validate
from nommc.network.check import read_network


@cache
def network(model):
    return read_network(model if "\n" in model else (files("nommc.models") / f"{model}.nomm").read_text())


def read(model, data, **options):
    corpus = read_corpus(network(model), data, **options)
    validate(network(model), corpus)
    return corpus


def reloaded(model, corpus):
    header, arrays = pack(corpus)
    return unpack(network(model), json.loads(json.dumps(header, allow_nan=False)), arrays)


def infer(model, trained, data, **options):
    """New documents, read by way of a saved corpus."""
    corpus = read_new(network(model), reloaded(model, trained), data, **options)
    validate(network(model), corpus, new=True)
    return corpus


def decoded(model, corpus, name="w"):
    variable = network(model).variables[name]
    values = corpus.values[name].tolist()
    if variable.range:
        values = [corpus.labels[variable.range][value] for value in values]
    for depth in range(len(variable.sequence), 1, -1):
        values = [values[a:b] for a, b in pairwise(corpus.offsets[variable.sequence[:depth]])]
    return values


def words(data, **options):
    return decoded("lda", read("lda", data, **options))


def labels(model, corpus, name):
    return corpus.labels[network(model).data[name].range]


def members(model, corpus, name):
    found, known = corpus.sets[name], labels(model, corpus, name)
    return [
        {known[found.values[i]]: round(found.weights[i], 9) for i in range(a, b)}
        for a, b in pairwise(found.offsets)
    ]


def said(corpus):
    return "\n".join(corpus.notices)


def saved(folder, name, content, encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path
