import numpy as np
import pytest
import torch

from fewshot import EpisodeSampler, Prototypes, evaluate, paired_difference

CLIPS, DIM = 20, 8


def simulate(classes, seeds, seed_effect, studies, levels=(0.7, 0.8)):
    """Studies of two models, each on classes and seeds of its own. Gives each study's confusions.

    The models see different features, so which is better depends on the class. A seed changes their noise.
    """
    rng, labels = np.random.default_rng(0), np.arange(classes).repeat(CLIPS)
    drawn = EpisodeSampler(labels, shot=1).draw(300)
    for _ in range(studies):
        means = rng.normal(size=(classes, 2 * DIM))
        noise = rng.lognormal(0, 0.3, (classes, 1))[labels] * rng.normal(size=(len(labels), 2 * DIM))
        runs = []
        for level, seen in [(levels[0], slice(DIM))] * seeds + [
            (levels[1], slice(DIM // 2, DIM // 2 + DIM))
        ] * seeds:
            gains = rng.lognormal(0, seed_effect, DIM)
            features = gains * (means[labels] + level * rng.lognormal(0, seed_effect) * noise)[:, seen]
            offsets = features[drawn.query] - features[drawn.support].mean(axis=2)[:, None]
            chosen = np.take_along_axis(drawn.classes, np.square(offsets).sum(axis=3).argmin(axis=2), axis=1)
            cells = (drawn.classes * classes + chosen).ravel()
            runs.append(np.bincount(cells, minlength=classes**2).reshape(classes, classes))
        yield runs[:seeds], runs[seeds:]


@pytest.mark.parametrize(
    ("classes", "seeds", "seed_effect", "widest"), [(8, 1, 0, 1.5), (12, 3, 0.03, 1.35), (12, 3, 0.3, 1.6)]
)
def test_the_interval_covers_the_truth_and_is_not_needlessly_wide(classes, seeds, seed_effect, widest):
    found = [paired_difference(*study) for study in simulate(classes, seeds, seed_effect, 150)]
    means = np.array([one.mean for one in found])
    assert np.mean([one.low <= means.mean() <= one.high for one in found]) >= 0.94
    assert np.median([one.high - one.mean for one in found]) < widest * 1.96 * means.std()


def test_a_case_worked_by_hand():
    """The errors are shared out as 29.3, 5.3 and 5.3. Without each class, 0, 5.3, 17.3 and 17.3 are left."""
    perfect = 10 * np.eye(4)
    found = paired_difference([[[6, 4, 0, 0], *perfect[1:]]], [perfect])
    assert found.mean == pytest.approx(-10)
    assert found.high - found.mean == pytest.approx(3.1824 * 172**0.5, rel=1e-4)  # t, 3 degrees
    assert (found.classes, found.seeds, found.excludes_zero) == (4, (1, 1), False)


def test_seeds_that_disagree_widen_the_interval():
    def run(right):
        return np.full((4, 4), (90 - right) // 3) + np.eye(4) * (right - (90 - right) // 3)

    assert paired_difference([run(60)] * 3, [run(45)]).excludes_zero
    found = paired_difference([run(42), run(60), run(78)], [run(45)])
    assert found.high - found.mean == pytest.approx(4.3027 * 20 / 3**0.5, rel=1e-4)


def test_only_runs_of_the_same_episodes_are_compared():
    torch.manual_seed(0)
    labels = torch.arange(5).repeat(8)
    features = torch.randn(5, 6)[labels] + torch.randn(40, 6)
    good, poor = (evaluate(Prototypes(), one, labels, episodes=50) for one in (features, features[:, :2]))
    assert paired_difference([good], [poor]).mean == pytest.approx(good.accuracy - poor.accuracy)
    with pytest.raises(ValueError, match="same episodes"):
        paired_difference([good], [evaluate(Prototypes(), features, labels, episodes=50, seed=1)])
    with pytest.raises(ValueError, match="same episodes"):
        paired_difference([good.confusion], [2 * poor.confusion])
    with pytest.raises(ValueError, match="at least 3"):
        paired_difference([np.eye(2)], [np.eye(2)])
