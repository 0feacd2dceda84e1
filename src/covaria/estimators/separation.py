"""Independent component analysis for pipelines."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from covaria.basics import FloatArray
from covaria.estimators.conventions import seed_from, threads_from
from covaria.measures.catalogue import MeasureLike
from covaria.tasks.modelling.ica import ica


class DependenceICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Unmix features into independent sources, as `covaria.ica` does.

    Parameters
    ----------
    n_components, contrast, n_jobs
        As in `covaria.ica`.
    random_state : int, RandomState or None
        As its `rng`.

    Attributes
    ----------
    components_ : (n_components, n_features) array
        The unmixing matrix.
    mixing_ : (n_features, n_components) array
    mean_ : (n_features,) array
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        contrast: MeasureLike = "kernel_predictability",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.contrast = contrast
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        result = ica(
            validate_data(self, X, dtype=np.float64, ensure_min_samples=2, ensure_min_features=2),
            n_components=self.n_components,
            contrast=self.contrast,
            rng=seed_from(self.random_state),
            n_jobs=threads_from(self.n_jobs),
            progress=False,
        )
        # The result itself is not kept: its sources would put the training data in every pickle.
        self.components_, self.mixing_, self.mean_ = result.unmixing, result.mixing, result.mean
        self._n_features_out = len(self.components_)
        return self

    def transform(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        return (
            validate_data(self, X, dtype=np.float64, reset=False) - self.mean_
        ) @ self.components_.T

    def inverse_transform(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        return check_array(X, dtype=np.float64) @ self.mixing_.T + self.mean_
