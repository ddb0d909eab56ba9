"""Any script as a scikit-learn transformer."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Number
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from nommc.analysis.naming import titles
from nommc.analysis.topics import Shares, topic_variable
from nommc.analysis.usage import Usage, terms_of
from nommc.data import binding, roles
from nommc.data.cells import is_list
from nommc.data.counts import Terms, read_matrix
from nommc.data.frames import comes_from, from_object
from nommc.data.table import MAIN
from nommc.data.vocabulary import fixed_labels
from nommc.errors import DataError, Error, ScriptError
from nommc.evaluate.common import chain_of
from nommc.fit import Fit
from nommc.model import Model, compile, load
from nommc.network.model import Network
from nommc.runtime.left_to_right import PARTICLES

try:
    from joblib import effective_n_jobs
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data
except ImportError as missing:
    raise ImportError(
        "nommc.sklearn needs scikit-learn 1.6 or later: pip install 'nommc[sklearn]'"
    ) from missing

__all__ = ["InputError", "TopicModel"]

_PARAMETERS = {"seed": "random_state", "threads": "n_jobs"} | {
    name: name for name in ("sweeps", "priors", "learn")
}


class InputError(Error, ValueError):
    """A mistake in the parameters or the data, as scikit-learn's tools expect one."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except (DataError, ScriptError) as mistake:
        raise InputError(str(mistake)) from None


class TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns a matrix of counts, texts, token lists or a frame of documents into topic proportions.

    Parameters
    ----------
    model : a shipped name, a script's path or text, or a compiled `Model`.
    n_components : the size of the variable that picks a word's topic. None is the script's own.
    sizes : other sizes by name, such as `{"X": 5}`.
    sweeps, priors, learn : as for `Model.fit`.
    options : its other arguments, such as `{"formula": "~ year", "stop_words": "german"}`.
    transform_sweeps : the sweeps over each document in `transform`.
    particles : those of the held-out estimate in `score`.
    random_state : an integer is the fit's seed.
    n_jobs : threads; None is one and -1 is all. It never changes the result.

    Attributes
    ----------
    fit_ : the `nommc.Fit`.
    components_ : topics by terms, the counts plus the prior. The terms of a matrix are its columns.
    terms_ : what the columns of `components_` stand for.
    """

    def __init__(
        self,
        model: Any = "lda",
        *,
        n_components: int | None = None,
        sizes: Mapping[str, int] | None = None,
        sweeps: int = 1000,
        priors: Mapping[str, Any] | None = None,
        learn: bool = True,
        options: Mapping[str, Any] | None = None,
        transform_sweeps: int = 60,
        particles: int = PARTICLES,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.n_components = n_components
        self.sizes = sizes
        self.sweeps = sweeps
        self.priors = priors
        self.learn = learn
        self.options = options
        self.transform_sweeps = transform_sweeps
        self.particles = particles
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.input_tags.categorical = True  # the only tag that says whole numbers
        return tags

    def fit(self, X: Any, y: Any = None) -> TopicModel:
        """`y` is the response of a script that has one, such as `slda`. Other scripts ignore it."""
        with _as_value_errors():
            model = self.model if isinstance(self.model, Model) else compile(self.model)
            data, options = self._read(model.network, X, reset=True), self._options()
            if sparse.issparse(data):
                # Terms that no training document has must keep their columns.
                options.setdefault("vocabulary", getattr(self, "feature_names_in_", range(data.shape[1])))
            arguments: dict[str, Any] = {"progress": False} | options | self._sizes(model.network)
            self.fit_: Fit = model.fit(
                data if y is None else _with_response(model.network, data, y, options),
                sweeps=self.sweeps,
                priors=self.priors,
                learn=self.learn,
                seed=self._seed(),
                threads=effective_n_jobs(self.n_jobs),
                **arguments,
            )
        self._n_features_out = len(Shares(chain_of(self.fit_), None).names)
        self.__dict__.pop("_components", None)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Each document's topic proportions. A document gets the same row in any batch."""
        with self._new(X) as (data, options):
            return np.array(self.fit_.transform(data, sweeps=self.transform_sweeps, **options))

    def score(self, X: Any, y: Any = None) -> float:
        """The log probability of the documents' words in nats, so that higher is better."""
        return float(self._heldout(X).sum())

    def perplexity(self, X: Any) -> float:
        """exp(-score / the tokens that were scored)."""
        return float(self._heldout(X).attrs["perplexity"])

    @property
    def components_(self) -> np.ndarray:
        # Made when first asked for, since a script of real values has no terms and still transforms.
        if "_components" not in self.__dict__:
            usage = self._usage()
            own = Shares(usage.chain, None).topics
            node = own.geometry.table.name if own else usage.nodes[0].name
            self._components = usage.weights()[[name == node for name, _ in usage.names]]
        return self._components

    @property
    def terms_(self) -> np.ndarray:
        return np.array(self._usage().terms, dtype=object)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """`topicmodel0` and so on, or the number and the name of a topic that `fit_` has named."""
        plain = super().get_feature_names_out(input_features)
        topics, names = Shares(chain_of(self.fit_), None).names, self.fit_.names()
        return np.where([topic in names for topic in topics], np.array(titles(topics, names), object), plain)

    def __getstate__(self) -> dict[str, Any]:
        """A running chain cannot be pickled, so its saved file is."""
        state = {name: value for name, value in super().__getstate__().items() if name != "_components"}
        if "fit_" in state:
            with tempfile.TemporaryDirectory() as folder:
                self.fit_.save(path := Path(folder, "fit.nommc"))
                state["fit_"] = path.read_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "fit_" in state:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "fit.nommc")).write_bytes(state["fit_"])
                self.fit_ = load(path, threads=effective_n_jobs(self.n_jobs), progress=False)

    def _usage(self) -> Usage:
        check_is_fitted(self)
        try:
            usage = Usage(chain_of(self.fit_), None)
            terms_of(usage.corpus, usage.words)
        except ScriptError as reason:
            raise AttributeError(f"this model has no topics over terms: {reason}") from None
        return usage

    def _options(self) -> dict[str, Any]:
        options = dict(self.options or {})
        for name in options.keys() & _PARAMETERS.keys():
            raise ScriptError(f"options cannot hold {name}: the parameter {_PARAMETERS[name]} sets it")
        return options

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**32, dtype=np.int64))

    def _sizes(self, network: Network) -> dict[str, Any]:
        sizes = dict(self.sizes or {})
        if self.n_components is None:
            return sizes
        free = [name for name, declared in network.ranges.items() if not declared.from_data]
        topic = topic_variable(network)
        if topic is None or topic.range not in free:
            advice = f"give {', '.join(free)} in sizes=" if free else "the data decide"
            raise ScriptError(
                f"no one size counts the topics of {network.name}, so {advice}, not n_components"
            )
        if sizes.setdefault(topic.range, self.n_components) != self.n_components:
            raise ScriptError(f"n_components is the size {topic.range}, and sizes= gives it another value")
        return sizes

    def _heldout(self, X: Any) -> Any:
        with self._new(X) as (data, options):
            return self.fit_.heldout(data, self.particles, **options)

    @contextmanager
    def _new(self, X: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Training may split documents, but each new one must give one row."""
        check_is_fitted(self)
        with _as_value_errors():
            again = {
                name: value for name, value in self._options().items() if name in ("tokenizer", "decimal")
            }
            yield self._read(self.fit_.model.network, X, reset=False), again | {"split": "none"}

    def _read(self, network: Network, X: Any, reset: bool) -> Any:
        """Numbers are counts, and are checked as scikit-learn checks any matrix."""
        if isinstance(X, str | Path):
            raise DataError("X must hold the documents, and not be one text or a file's name")
        if isinstance(X, Iterator):
            X = list(X)
        if binding.primary(network).kind == "words" and _holds_numbers(X):
            counts = validate_data(self, X, reset=reset, accept_sparse="csr")
            check_non_negative(counts, type(self).__name__)
            return sparse.csr_array(counts)
        if reset:
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        elif hasattr(self, "n_features_in_") and not isinstance(self.fit_.labels(_words(network))[0], str):
            raise DataError("the model was fitted on counts whose terms have no names, so it takes counts")
        one_column = isinstance(X, np.ndarray) and X.shape[1:] == (1,)
        return X[:, 0] if one_column else X


def _words(network: Network) -> str:
    return binding.primary(network).name


def _holds_numbers(X: Any) -> bool:
    """Judged by the first row that is not empty."""
    if sparse.issparse(X):
        return True
    if comes_from(X, "pandas") and X.ndim == 2:
        return all(dtype.kind in "biufc" for dtype in X.dtypes)
    if hasattr(X, "columns"):
        return all(isinstance(cell, Number | np.bool_) for cell in np.asarray(X[:1]).flat)
    rows = np.asarray(X) if hasattr(X, "__array__") else X
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "biufc":
        return True
    if not isinstance(rows, list | tuple | np.ndarray):
        return False
    first = next((row for row in rows if is_list(row) and len(row)), ())
    return len(first) > 0 and 2 * sum(isinstance(cell, Number) for cell in first) > len(first)


def _with_response(network: Network, data: Any, y: Any, options: Mapping[str, Any]) -> Any:
    """The documents with `y` in the column of the script's response, if it has one."""
    responses = [item for item in binding.items(network) if roles.is_response(network, item.name)]
    if len(responses) != 1:
        return data
    terms = fixed_labels(network, options.get("vocabulary"))[0].get(binding.primary(network).range or "")
    table = read_matrix(data, Terms(None, terms)) if sparse.issparse(data) else from_object(data)
    bound = {item.name: item.column for item in binding.items(network)} | dict(options.get("columns") or {})
    columns: dict[str, Any] = {} if table.ids is None else {binding.ID: table.ids}
    columns |= {bound[_words(network)]: table.columns[MAIN]} if table.unnamed else table.columns
    return columns | {bound[responses[0].name]: np.ravel(y).tolist()}
