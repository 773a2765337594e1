import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import fewshot
from ridge_oracle import SETTINGS, clusters, descriptors

LABELS = torch.arange(3).repeat(8)
NAMES = np.array(["wave", "jump", "run"])[LABELS]


def test_it_passes_scikit_learns_checks():
    results = check_estimator(fewshot.FewShotClassifier(), on_skip=None, on_fail=None)
    assert {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"} == {}
    assert sum(one["status"] == "passed" for one in results) > 45


def test_it_gives_a_support_sets_answers_from_named_descriptors():
    head, features, queries = fewshot.Ridge(**SETTINGS), descriptors(LABELS), descriptors(LABELS, seed=1)
    widths = {name: features[name].shape[1] for name in ("side", "scene", "motion")}
    known, asked = (np.hstack([clips[name] for name in widths]) for clips in (features, queries))
    groups = np.arange(24) // 6
    fitted = fewshot.FewShotClassifier(head, descriptors=widths).fit(known, NAMES, groups)
    expected = fewshot.SupportSet(head, features, NAMES, groups).classify(queries)
    np.testing.assert_allclose(fitted.predict_proba(asked), expected.probabilities, atol=1e-5)
    np.testing.assert_allclose(fitted.novelty(asked), expected.novelty, rtol=1e-4)
    assert fitted.predict(asked).tolist() == NAMES.tolist()
    with pytest.raises(ValueError, match="must add up to X's, 63"):
        fitted.fit(known[:, 1:], NAMES)


def test_heads_of_frames_are_cross_validated_and_searched():
    frames = clusters(LABELS)[:, None].repeat(1, 4, 1).double().numpy()
    heads = [fewshot.BiMHM(), fewshot.Prototypes(), fewshot.TRX(16, frames=4, width=8)]
    found = GridSearchCV(fewshot.FewShotClassifier(), {"head": heads}, cv=2, error_score="raise").fit(
        frames, NAMES
    )
    assert found.best_score_ == 1
    scores = cross_val_score(
        fewshot.FewShotClassifier(), frames, NAMES, groups=np.arange(24) // 6, cv=GroupKFold(2)
    )
    assert scores.tolist() == [1, 1]


@pytest.mark.parametrize(
    "labels", [[0.0, np.nan] * 12, ["a", np.nan] * 12, ["a", None] * 12, torch.tensor([0, np.nan] * 12)]
)
def test_a_missing_label_or_group_is_never_a_class(labels):
    with pytest.raises(ValueError, match="missing"):
        fewshot.SupportSet(fewshot.Ridge(), clusters(LABELS), labels)
    with pytest.raises(ValueError, match="missing"):
        fewshot.EpisodeSampler(LABELS, way=2, groups=labels)
