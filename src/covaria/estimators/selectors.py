"""Feature selectors for pipelines."""

import warnings
from abc import abstractmethod
from collections.abc import Hashable
from numbers import Integral
from typing import Any, ClassVar, Self

import narwhals
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from covaria.basics import BoolArray, InputError
from covaria.checks import check_count, check_positive
from covaria.data.inputs import as_source
from covaria.data.names import find_columns
from covaria.estimators.conventions import (
    as_target,
    by_position,
    seed_from,
    split_survival,
    threads_from,
)
from covaria.measures.catalogue import MeasureLike
from covaria.tasks.measuring import ChosenMeasure
from covaria.tasks.modelling.candidates import LEAST_ROWS
from covaria.tasks.modelling.selection import Selection, select_inputs
from covaria.tasks.options import Duplicates, Switch
from covaria.tasks.results import Result
from covaria.tasks.tables.screening import model_size, screen


class _Selector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Frames reach Covaria as they are, so that text and dates keep their meaning."""

    __metadata_request__fit: ClassVar = {"groups": True}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A selector from an earlier release gets the defaults of the parameters that it lacks."""
        super().__setstate__(vars(type(self)()) | state)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose the features.

        Parameters
        ----------
        X, y : array or frame
            The features, and the target.
        groups : array, optional
            The subject of each row, in place of `clusters`. Metadata routing passes it unasked.

        Returns
        -------
        self
        """
        if groups is not None and self.clusters is not None:
            raise InputError("groups and clusters both name the subjects; pass one of the two")
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True)
        else:
            options = {
                "accept_sparse": ["csc", "csr"],
                "ensure_all_finite": False,
                "ensure_min_samples": 2,
            }
            X = validate_data(self, X, **options)
        self.support_ = self._select(X, by_position(y), self._shared_options(groups))
        return self

    def transform(self, X: Any) -> Any:
        """Keep the selected features. A frame with text or dates in it stays a frame."""
        frame = narwhals.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(frame, narwhals.DataFrame) or all(
            t.is_numeric() for t in frame.schema.values()
        ):
            return super().transform(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return frame[:, self.get_support(indices=True).tolist()].to_native()

    def _shared_options(self, groups: Any) -> dict[str, Any]:
        names = "given", "serial", "time", "guard", "duplicates", "categorical", "min_rows"
        return {name: getattr(self, name) for name in names} | {
            "clusters": self.clusters if groups is None else by_position(groups),
            "rng": seed_from(self.random_state),
            "n_jobs": threads_from(self.n_jobs),
            "progress": False,
        }

    def _covariates(self, X: Any, result: Result) -> list[Hashable]:
        """Name the features that were held fixed, which a model needs too."""
        is_data = hasattr(self.given, "shape") and len(self.given) == X.shape[0]
        return [] if is_data else list(result.given)

    @abstractmethod
    def _select(self, X: Any, y: Any, options: dict[str, Any]) -> BoolArray: ...

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class DependenceSelector(_Selector):
    """Keep the features that depend most on the target, as `covaria.screen` ranks them.

    y may be a censored time, as scikit-survival's structured array of event and time.

    Parameters
    ----------
    k : int or "all", optional
        The most features to keep. The default is n / log n; no limit if `fdr` is given; and if
        `iterative`, those that are worth adding.
    fdr : float, optional
        The false-discovery rate. Keep only features whose Benjamini-Hochberg q-value is at most
        this; or if `iterative`, those that are needed beside the others at this rate.
    target_type : {"auto", "classes", "numeric"}
        "auto" takes text, and up to 20 often repeated whole numbers, for class labels.
    measure, iterative, guard, duplicates, categorical, min_rows, n_jobs
        As in `covaria.screen`. A feature that it skips is never kept.
    given, serial, time, clusters
        As in `covaria.screen`. Name columns of X, so that they follow the rows into each fold.
        The columns in `given` are kept too, and do not count towards `k`.
    random_state : int, RandomState or None
        Seeds any permutations.

    Attributes
    ----------
    scores_ : array
        NaN for a skipped feature.
    pvalues_, qvalues_ : array or None
        None unless `fdr` is given.
    inclusion_ : array or None
        If `iterative`, the probability that each feature is needed.
    result_ : Screening
    """

    def __init__(
        self,
        k: int | str | None = None,
        *,
        fdr: float | None = None,
        measure: MeasureLike | None = None,
        iterative: bool = False,
        given: Any = None,
        serial: Switch = "auto",
        time: Any = None,
        clusters: Any = None,
        guard: Switch = "auto",
        duplicates: Duplicates = "auto",
        target_type: str = "auto",
        categorical: Any = None,
        min_rows: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.fdr = fdr
        self.measure = measure
        self.iterative = iterative
        self.given = given
        self.serial = serial
        self.time = time
        self.clusters = clusters
        self.guard = guard
        self.duplicates = duplicates
        self.target_type = target_type
        self.categorical = categorical
        self.min_rows = min_rows
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _steps(self) -> bool | int:
        """Steps beyond the k-th would be wasted, unless `fdr` passes over some."""
        is_limited = self.iterative and isinstance(self.k, Integral) and self.fdr is None
        return max(int(self.k), 1) if is_limited else bool(self.iterative)  # type: ignore[arg-type]

    def _select(self, X: Any, y: Any, options: dict[str, Any]) -> BoolArray:
        check_count("k", None if self.k == "all" else self.k, 0)
        check_positive("fdr", self.fdr, 1)
        y, event = split_survival(y)
        takes_categories = ChosenMeasure.of(self.measure).measure.takes_categories
        self.result_ = result = screen(
            X,
            as_target(y, self.target_type if event is None else "numeric", takes_categories),
            measure=self.measure,
            event=event,
            pvalues=self.fdr is not None,
            iterative=self._steps(),
            **options,
        )
        features, places = result.names, np.arange(len(result.names))
        if len(features) < X.shape[1]:  # some columns describe the rows
            features = list(as_source(X).names)
            places = find_columns(features, result.names)

        def by_feature(figures: Any) -> Any:
            whole = np.full(len(features), np.nan)
            whole[places] = figures
            return None if figures is None else whole

        figures = result.scores, result.pvalues, result.qvalues, result.inclusion
        self.scores_, self.pvalues_, self.qvalues_, self.inclusion_ = map(by_feature, figures)
        kept = result.ranking
        if result.residual_scores is not None:
            kept = kept[~np.isnan(result.residual_scores[kept])]
        if self.fdr is not None and self.iterative:
            kept = find_columns(result.names, result.needed(self.fdr))
        elif self.fdr is not None and result.qvalues is not None:
            kept = kept[result.qvalues[kept] <= self.fdr]
        if isinstance(self.k, Integral):
            kept = kept[: int(self.k)]
        elif self.k is None and self.fdr is None:
            enough = result.n_worthwhile
            kept = kept[: model_size(result.n_rows) if enough is None else enough]
        covariates = [at for at, name in enumerate(features) if name in self._covariates(X, result)]
        return np.isin(np.arange(len(features)), [*places[kept], *covariates])


class InputSelector(_Selector):
    """Keep the features that together predict the target best, as `covaria.select_inputs` finds.

    It keeps none if none helps on held-out rows. Under 20 rows none can be held out, so it warns
    and keeps all.

    Parameters
    ----------
    search, max_inputs, guard, duplicates, categorical, min_rows, n_jobs
        As in `covaria.select_inputs`.
    given, serial, time, clusters
        As there. Name columns of X, so that they follow the rows into each fold. The columns in
        `given` are kept too.
    target_type : {"auto", "classes", "numeric"}
        As in `DependenceSelector`.
    random_state : int, RandomState or None
        Draws the held-out rows.

    Attributes
    ----------
    result_ : Selection or None
    """

    result_: Selection | None

    def __init__(
        self,
        max_inputs: int | None = None,
        *,
        search: str = "auto",
        given: Any = None,
        serial: Switch = "auto",
        time: Any = None,
        clusters: Any = None,
        guard: Switch = "auto",
        duplicates: Duplicates = "auto",
        target_type: str = "auto",
        categorical: Any = None,
        min_rows: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.max_inputs = max_inputs
        self.search = search
        self.given = given
        self.serial = serial
        self.time = time
        self.clusters = clusters
        self.guard = guard
        self.duplicates = duplicates
        self.target_type = target_type
        self.categorical = categorical
        self.min_rows = min_rows
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _select(self, X: Any, y: Any, options: dict[str, Any]) -> BoolArray:
        if X.shape[0] < LEAST_ROWS:
            message = f"keeping every feature: choosing among them needs {LEAST_ROWS} rows"
            warnings.warn(message, UserWarning, stacklevel=3)
            self.result_ = None
            return np.ones(X.shape[1], np.bool_)
        self.result_ = result = select_inputs(
            X,
            as_target(y, self.target_type, takes_categories=True),
            search=self.search,
            max_inputs=self.max_inputs,
            **options,
        )
        selected = {*result.selected, *self._covariates(X, result)}
        return np.array([name in selected for name in as_source(X).names])
