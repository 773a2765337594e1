"""The box that follows a small subject, and how its size is chosen."""

import numpy as np
import pytest

from motionexcite.following.change import SIDE
from motionexcite.following.follower import WHOLE, Follower, Timing
from motionexcite.following.zoom import choose_zoom, subject_sizes

ROOM = np.kron(np.random.default_rng(0).integers(40, 160, (40, 40, 1)), np.ones((8, 8, 3), int))


def scene(*places, size=12, pan=0, light=0, seed=0):
    """A noisy picture of a room, with a bright square at each (x, y)."""
    picture = ROOM[:SIDE, pan : pan + SIDE] + np.random.default_rng(seed).integers(-4, 5, (SIDE, SIDE, 3))
    for x, y in places:
        picture[y : y + size, x : x + size] = 220
    return (picture + light).clip(0, 255).astype(np.uint8)


def walk(step):
    return round(55 + 50 * np.sin(step / 15)), round(55 + 45 * np.cos(step / 22))


def boxes_of(pictures, zoom=0.25, timing=None):
    follower = Follower(zoom, 10, timing)
    return [box for picture in pictures for box in follower.push(picture)] + follower.finish()


def holds(box, place):
    x, y = (np.array(place) + 6) / SIDE
    return box != WHOLE and box[0] < x < box[2] and box[1] < y < box[3]


def test_the_box_stays_on_a_subject_that_walks_and_then_rests():
    places = [walk(min(step, 100)) for step in range(150)]
    boxes = boxes_of(scene(place, seed=step) for step, place in enumerate(places))
    assert all(holds(box, place) for box, place in zip(boxes, places, strict=True))
    assert {round(box[2] - box[0], 6) for box in boxes} == {0.25}


def test_a_box_depends_only_on_the_memory_before_it_and_lets_go_of_a_still_subject():
    timing = Timing(hold=2)
    pictures = [scene(walk(min(step, 60) + max(step - 95, 0)), seed=step) for step in range(130)]
    whole, warm_up = boxes_of(pictures, 0.25, timing), round(10 * timing.memory)
    assert whole[60] == whole[79] != WHOLE == whole[85]
    for first in range(0, 70, 7):
        part = boxes_of(pictures[first : first + warm_up + 15], 0.25, timing)
        assert part[warm_up:-5] == whole[first + warm_up : first + warm_up + 10]


def test_an_empty_scene_and_a_moving_camera_give_the_whole_picture():
    assert set(boxes_of(scene(seed=step) for step in range(30))) == {WHOLE}
    pans = [0] * 30 + list(range(0, 120, 3)) + [120] * 30
    boxes = boxes_of(scene(walk(step), pan=pan) for step, pan in enumerate(pans))
    assert set(boxes[42:70]) == {WHOLE}
    assert all(holds(boxes[step], walk(step)) for step in (*range(25), *range(85, 100)))


def test_a_switch_of_the_light_does_not_lose_the_subject():
    boxes = boxes_of(scene(walk(step), light=-35 * (step >= 20)) for step in range(40))
    assert all(holds(box, walk(step)) for step, box in enumerate(boxes))


def test_two_subjects_far_apart_give_the_whole_picture():
    assert set(boxes_of(scene((5 + step, 5), (100 - step, 100)) for step in range(30))[5:]) == {WHOLE}


@pytest.mark.parametrize(
    ("picture", "zoom"),
    [
        (lambda step: scene((20 + step, 20)), 0.25),
        (lambda step: scene((20 + step, 20), size=32), 0.4),
        (lambda step: scene((20 + step, 20), size=60), 1),
        (lambda step: scene((20 + step, 5), (20 + step, 100)), 1),
        (lambda step: scene((20 + step, 20), pan=step), 1),
        (lambda step: scene(seed=step), 1),
        (lambda step: scene((20 + (step > 12), 20)), 1),
    ],
    ids=["small", "nearly large", "large", "two", "moving camera", "empty", "one twitch"],
)
def test_only_one_small_subject_is_zoomed_in_on(picture, zoom):
    assert choose_zoom(subject_sizes(map(picture, range(30)))) == pytest.approx(zoom, rel=0.22)
