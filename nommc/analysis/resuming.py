"""What a MALLET state gives a script: a size, priors, and the values of its topic variable."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nommc.analysis.topics import topic_variable
from nommc.data import binding
from nommc.data.corpus import Corpus
from nommc.data.mallet import Reworded, State, read_state
from nommc.errors import DataError, ScriptError
from nommc.network.model import Network, Variable
from nommc.runtime.priors import PRIOR_RANGE
from nommc.runtime.saving import PathLike


@dataclass(frozen=True)
class Start:
    network: Network
    words: str
    topic: Variable
    state: State
    data: Reworded

    @staticmethod
    def read(network: Network, path: PathLike, data: Any, encoding: str | None) -> Start:
        topic, words = topic_variable(network), network.variables.get(binding.primary(network).name)
        fits = (
            topic and words and words.range and topic.sequence == words.sequence and len(topic.sequence) == 2
        )
        if not (fits and topic and words) or network.ranges[topic.range or ""].from_data:
            raise ScriptError(
                f"a MALLET state has a topic for each word, and {network.name} has no such variable"
            )
        if isinstance(data, Corpus):
            raise ScriptError(
                "a start brings its own tokens, so the data cannot be a corpus that is already read"
            )
        alone = isinstance(data, str | os.PathLike) and data == path
        state = read_state(path, encoding)
        return Start(network, words.name, topic, state, Reworded(state, None if alone else data))

    def sizes(self, given: Mapping[str, Any]) -> dict[str, Any]:
        name, alpha = self.topic.range or "", self.state.priors.get("alpha")
        count = len(alpha) if alpha else given.get(name, int(self.state.topics.max()) + 1)
        if given.get(name, count) != count:
            raise ScriptError(
                f"{self.state.name} has {count} topics, so {name} cannot be {given[name]!r:.40}"
            )
        return {**given, name: count}

    def priors(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """alpha is the prior of the topic variable, and beta that of the words that it picks."""
        network, found = self.network, {}
        by_topic = [
            e for e in network.emitters(self.words) if any(v.name == self.topic.name for v in e.reads())
        ]
        for key, edge in (("alpha", network.emitters(self.topic.name)[0]), ("beta", by_topic[0])):
            prior = network.priors.get(network.nodes[edge.node].prior or "")
            if key in self.state.priors and prior and prior.family in ("dirichlet", "dmr"):
                values = np.clip(self.state.priors[key], *PRIOR_RANGE)
                found[prior.name] = values if np.ptp(values) else float(values[0])
        return found | dict(given)

    def values(self, corpus: Corpus) -> dict[str, np.ndarray]:
        if lost := len(self.state.topics) - len(corpus.values[self.words]):
            raise DataError(f"the vocabulary lacks the terms of {lost:,} of the tokens in {self.state.name}")
        return {self.topic.name: self.state.topics}
