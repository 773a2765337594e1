"""A support set as a scikit-learn classifier. It needs the extra `sklearn`."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fewshot.features import Features
from fewshot.heads.base import Head
from fewshot.heads.ridge import Ridge
from fewshot.support.support_set import SupportSet

_TYPES = (np.float64, np.float32)


class FewShotClassifier(ClassifierMixin, BaseEstimator):
    """Fits a `SupportSet` to X (clips, D) or (clips, frames, D), for `cross_val_score` and the like.

    Args:
        head: Any head; by default `Ridge()`. It is copied, and not trained.
        descriptors: Splits X's last axis into named descriptors, as `{"scene": 768, "flow": 672}` does: each
            name with its width, in order. By default X is one descriptor.

    Attributes:
        classes_: The sorted labels, in the order of `predict_proba`'s columns.
        support_set_: The fitted `SupportSet`, whose labels are positions in `classes_`.
    """

    def __init__(self, head: Head | None = None, *, descriptors: Mapping[str, int] | None = None) -> None:
        self.head, self.descriptors = head, descriptors

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` names each clip's source, which `novelty` and the probabilities' calibration allow for."""
        X, y = validate_data(self, X, y, dtype=_TYPES, allow_nd=True)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("a support set needs two classes or more, got 1 class")
        head = Ridge() if self.head is None else deepcopy(self.head)
        sources = None if groups is None else np.asarray(groups)
        self.support_set_ = SupportSet(head, self._features(X), labels, sources)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each clip's most probable class, (clips,)."""
        chosen = self._logits(X).argmax(dim=1).numpy()
        return self.classes_[chosen]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(clips, classes), given that each clip shows one of the classes."""
        return self._logits(X).softmax(dim=1).numpy()

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The logits (clips, classes) or, for two classes, the log odds of the second (clips,)."""
        logits = self._logits(X).numpy()
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def novelty(self, X: ArrayLike) -> np.ndarray:
        """(clips,): above 1, a clip is like none of the classes."""
        queries = self._queries(X)
        return self.support_set_.classify(queries).novelty.numpy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _logits(self, X: ArrayLike) -> torch.Tensor:
        queries = self._queries(X)
        return self.support_set_.logits(queries).double()

    def _queries(self, X: ArrayLike) -> Features:
        check_is_fitted(self)
        return self._features(validate_data(self, X, dtype=_TYPES, allow_nd=True, reset=False))

    def _features(self, X: Any) -> Features:
        clips = torch.from_numpy(np.array(X, order="C"))  # a copy, since the caller may change theirs
        if self.descriptors is None:
            return clips
        widths = list(self.descriptors.values())
        if sum(widths) != clips.shape[-1] or min(widths) < 1:
            raise ValueError(f"the descriptors' widths, {widths}, must add up to X's, {clips.shape[-1]}")
        return dict(zip(self.descriptors, clips.split(widths, dim=-1), strict=True))
