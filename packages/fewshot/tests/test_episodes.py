import hashlib
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewshot import EpisodeError, EpisodeSampler

LABELS = np.repeat(list("abcdefg"), 9)


def test_episodes_hold_distinct_clips_of_the_right_classes():
    sampler = EpisodeSampler(LABELS, way=5, shot=4, queries=3)
    for index in range(200):
        episode = sampler[index]
        clips = np.hstack([episode.support, episode.query])
        assert clips.shape == (5, 7)
        assert len(set(clips.flat)) == 35
        assert (LABELS[clips] == np.array(sampler.classes)[episode.classes, None]).all()


def test_an_episode_depends_on_seed_and_index_alone():
    first, second, other = (EpisodeSampler(LABELS, seed=seed) for seed in (1, 1, 2))
    second[0], second[99]
    assert (first[7].support == second[7].support).all()
    assert (first[7].support != other[7].support).any()
    assert (first[7].support != first[8].support).any()


@pytest.mark.parametrize("groups", [None, np.arange(63) // 2])
def test_every_clip_is_as_likely_to_be_a_query(groups):
    sampler = EpisodeSampler(LABELS, groups=groups)
    counts = np.bincount(np.concatenate([sampler[i].query.ravel() for i in range(1260)]))
    assert 60 < counts.min() <= counts.max() < 140  # 100 expected, standard deviation 10


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=8), st.integers(1, 4), st.integers(1, 3))
def test_source_disjoint_episodes_are_drawn_exactly_when_they_exist(sources, shot, queries):
    exists = any(
        sum(source not in chosen for source in sources) >= shot for chosen in combinations(sources, queries)
    )
    groups = np.array(sources * 2)
    options = {"way": 2, "shot": shot, "queries": queries, "groups": groups}
    labels = np.repeat([0, 1], len(sources))
    if not exists:
        with pytest.raises(EpisodeError):
            EpisodeSampler(labels, **options)
        return
    episode = EpisodeSampler(labels, **options)[0]
    for support, query in zip(episode.support, episode.query, strict=True):
        assert len({*support, *query}) == shot + queries
        assert not set(groups[support]) & set(groups[query])


@pytest.mark.parametrize(
    ("options", "digest"),
    [
        ({}, "0aab00977d5b"),
        ({"queries": 2, "seed": 7, "way": 9}, "40c9a3485488"),
        ({"groups": np.arange(300) // 7}, "ecd996c87900"),
        ({"groups": np.arange(300) // 7, "queries": 3, "shot": 2, "way": 3, "seed": 2**40}, "55b34a498a75"),
    ],
)
def test_a_seed_draws_the_episodes_that_stored_results_name(options, digest):
    sampler = EpisodeSampler(np.random.RandomState(0).randint(0, 9, 300), **options)
    drawn = sampler.draw(200)
    text = str([drawn.classes.tolist(), drawn.support.tolist(), drawn.query.tolist()])
    assert hashlib.md5(text.encode()).hexdigest()[:12] == digest
    assert (sampler[123].support == drawn.support[123]).all()


def test_queries_are_shuffled_by_seed_and_index_alone():
    sampler = EpisodeSampler(LABELS, way=3, queries=2)
    drawn = sampler.draw(600)
    assert (sampler[17].shuffled_query == drawn.shuffled_query[17]).all()
    assert (np.sort(drawn.shuffled_query) == np.sort(drawn.query.reshape(600, -1))).all()
    truth = np.take_along_axis(drawn.classes, drawn.query_labels, axis=1)
    assert (LABELS[drawn.shuffled_query] == np.array(sampler.classes)[truth]).all()
    for place in drawn.query_labels.T:
        assert np.bincount(place).min() > 160  # 200 expected, standard deviation 12


def test_infeasible_episodes_name_the_classes():
    with pytest.raises(EpisodeError, match="8-way episodes need 8 classes, got 7"):
        EpisodeSampler(LABELS, way=8)
    with pytest.raises(EpisodeError, match=r"need 6 clips a class .* too few in: g \(4\)$"):
        EpisodeSampler(LABELS[:-5])
    with pytest.raises(EpisodeError, match=r"source-disjoint .* too few in: a$"):
        EpisodeSampler(LABELS, groups=[0] * 9 + list(range(54)))
