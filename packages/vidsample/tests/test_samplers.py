import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidsample import TSN, FrameSkip, Linspace, Pairs, Strided

seeded = settings(derandomize=True, database=None, deadline=None)
lengths, counts = st.integers(1, 100_000) | st.integers(1, 40), st.integers(1, 32)


def test_cases_worked_by_hand():
    assert TSN(4).indices(10) == [1, 3, 6, 8]
    assert TSN(4).indices(2) == [0, 0, 1, 1]
    assert FrameSkip(4).indices(10) == [0, 2, 5, 7]
    assert FrameSkip(4).indices(1) == [0, 0, 0, 0]


@seeded
@given(st.sampled_from([TSN, FrameSkip]), lengths, counts, st.none() | st.integers(0, 99))
def test_indices_are_in_order_and_repeat_only_in_short_videos(kind, num_frames, count, seed):
    indices = kind(count).indices(num_frames, None if seed is None else np.random.default_rng(seed))
    assert len(indices) == count
    assert all(type(i) is int and 0 <= i < num_frames for i in indices)
    assert indices == sorted(indices)
    assert len(set(indices)) == min(count, num_frames)


@seeded
@given(lengths, counts, st.integers(0, 99))
def test_tsn_draws_within_each_segment_and_follows_the_seed(num_frames, count, seed):
    indices = TSN(count).indices(num_frames, np.random.default_rng(seed))
    assert indices == TSN(count).indices(num_frames, np.random.default_rng(seed))
    for segment, index in enumerate(indices):
        assert segment * num_frames // count <= index < (segment + 1) * num_frames / count


def test_tsn_reaches_every_frame():
    rng = np.random.default_rng(0)
    assert {i for _ in range(200) for i in TSN(8).indices(43, rng)} == set(range(43))


@pytest.mark.parametrize("kind", [TSN, FrameSkip, Linspace])
def test_impossible_counts_are_refused(kind):
    for count in (0, 10**9):
        with pytest.raises(ValueError, match=f"got {count}"):
            kind(count)
    with pytest.raises(ValueError, match="num_frames must be at least 1"):
        kind(8).indices(0)


def test_linspace_leaves_out_the_first_and_last_frame_if_it_can_spare_them():
    assert Linspace(8).indices(100) == [1, 14, 28, 42, 56, 70, 84, 98]
    assert Linspace(4).indices(7) == [1, 2, 3, 5]
    assert Linspace(4).indices(6) == [0, 1, 3, 5]
    assert Linspace(4).indices(1) == [0, 0, 0, 0]


def test_pairs_keep_their_gap_unless_the_video_is_shorter():
    assert Pairs(3, gap=2).indices(6) == [0, 2, 2, 4, 3, 5]
    assert Pairs(2, gap=5).indices(3) == [0, 2, 0, 2]


def test_strided_keeps_its_stride():
    assert Strided(3, 2).indices(10) == [2, 4, 6]
    assert Strided(4, 3).indices(5) == [0, 3, 4, 4]
    rng = np.random.default_rng(0)
    drawn = {tuple(Strided(3, 4).indices(11, rng)) for _ in range(50)}
    assert drawn == {(0, 4, 8), (1, 5, 9), (2, 6, 10)}
    with pytest.raises(ValueError, match="stride"):
        Strided(3, 0)
