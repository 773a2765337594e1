from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner import UserError
from runner.datasets.clips import Clip, Dataset, classes_of
from runner.datasets.published import CLASS_LISTS
from runner.datasets.splits import split_classes, split_clips


def dataset(classes, sources, cuts=2, people=False):
    """With `people`, every class has the same sources."""
    clips = [
        Clip(Path(), f"{c}/{s}/{n}", f"class{c:02}", f"{'' if people else c}/{s}", digest=f"{c}/{s}/{n}")
        for c in range(classes)
        for s in range(sources)
        for n in range(cuts)
    ]
    return Dataset("clips", tuple(clips))


def disjoint(split, key):
    train, val, test = ({key(clip) for clip in part} for part in (split.train, split.val, split.test))
    return train and val and test and not (train & val or train & test or val & test)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(2, 5), st.integers(0, 30))
def test_few_shot_splits_share_no_class(way, more):
    split = split_classes(dataset(3 * way + more, 1), way)
    assert disjoint(split, lambda clip: clip.label)
    assert min(len(classes_of(part)) for part in (split.train, split.val, split.test)) >= way


@pytest.mark.parametrize(("name", "sizes"), [("ucf101", [70, 10, 21]), ("hmdb51", [31, 10, 10])])
def test_the_standard_class_lists(name, sizes):
    parts = [
        set((CLASS_LISTS / name / f"{part}.txt").read_text().split()) for part in ("train", "val", "test")
    ]
    assert [len(part) for part in parts] == sizes
    assert len(set.union(*parts)) == sum(sizes)


def test_a_listed_split_that_shares_a_class_is_refused():
    first, second = dataset(1, 1).clips
    with pytest.raises(UserError, match="share class00"):
        split_classes(Dataset("clips", (replace(first, part="train"), replace(second, part="test"))), 2)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(2, 6), st.integers(3, 25), st.booleans())
def test_supervised_splits_keep_sources_apart(classes, sources, people):
    split = split_clips(dataset(classes, sources, people=people))
    assert disjoint(split, lambda clip: clip.source)
    assert not split.leaks
    assert all(len(classes_of(part)) == classes for part in (split.train, split.val, split.test))


def test_copies_in_two_sources_stay_together():
    clips = list(dataset(2, 10).clips)
    clips[-1] = replace(clips[-1], digest=clips[0].digest)
    assert disjoint(split_clips(Dataset("clips", tuple(clips))), lambda clip: clip.digest)


def test_the_split_by_clip_is_known_to_leak():
    split = split_clips(dataset(4, 5, cuts=4), "clips", classes=2)
    assert (len(split.train), len(split.val), len(split.test), split.leaks) == (26, 6, 8, True)


def test_official_lists_keep_their_test_part_and_lend_training_sources_to_validation():
    clips = tuple(
        replace(c, part="test" if c.source.endswith("/9") else "train") for c in dataset(2, 10).clips
    )
    split = split_clips(Dataset("clips", clips))
    assert {clip.source for clip in split.test} == {"0/9", "1/9"}
    assert disjoint(split, lambda clip: clip.source)


def test_too_little_to_split_gives_the_value_and_the_rule():
    with pytest.raises(UserError, match=r"needs 3 sources.*class00 \(2\)"):
        split_clips(dataset(2, 2))
    with pytest.raises(UserError, match="30 classes are needed, but clips has 2"):
        split_clips(dataset(2, 5), classes=30)
    with pytest.raises(UserError, match=r"needs 15 classes.*has 9"):
        split_classes(dataset(9, 1), 5)
