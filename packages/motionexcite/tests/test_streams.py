import math

import pytest
import torch
from torch.nn import functional as F

from motionexcite.streams.flow import SIDE, flow_between
from motionexcite.streams.loading import load_stream
from motionexcite.streams.presets import STREAMS, VERSION


def texture(side, seed=0):
    noise = torch.rand(1, 3, side // 6, side // 6, generator=torch.Generator().manual_seed(seed))
    return F.interpolate(noise, side, mode="bicubic")[0].clamp(0, 1)


def scene(places, size=SIDE):
    """A patterned square at each of `places`, before a still wall."""
    wall, square, frames = texture(size) / 3, texture(24, seed=1), []
    for x, y in places:
        frames.append(wall.clone())
        frames[-1][:, y : y + 24, x : x + 24] = square
    return (255 * torch.stack(frames)).movedim(1, -1).to(torch.uint8)


def wandering(steps, size=SIDE):
    return scene(
        [(44 + round(30 * math.sin(t / 7)), 44 + round(20 * math.cos(t / 4))) for t in range(steps)], size
    )


def described(stream, frames, batch=1000, first_step=0):
    state = stream.start(first_step)
    parts = [*(state.push(some) for some in frames.split(batch)), state.finish()]
    return {name: torch.cat([part[name] for part in parts]).float() for name in stream.widths}


@pytest.fixture(scope="module")
def tiny():
    return load_stream("default", pretrained=False).for_inference()


def test_flow_follows_a_known_shift():
    grey = texture(SIDE).mean(dim=0, keepdim=True)
    flow = flow_between(grey, grey.roll((3, -6), (1, 2)))[0, :, 10:-10, 10:-10]
    assert flow.flatten(1).median(dim=1).values.tolist() == pytest.approx([-6, 3], abs=0.05)


@pytest.mark.parametrize("name", STREAMS)
def test_every_preset_gives_a_finite_row_for_each_frame(name):
    stream = load_stream(name, pretrained=False)
    features = described(stream, wandering(7, stream.size))
    assert all(len(part) == 7 and part.isfinite().all() and part.any() for part in features.values())


def test_an_hour_of_the_fast_stream_takes_under_50_megabytes():
    stream = load_stream("motion")
    numbers = sum(stream.widths.values()) + 2 * STREAMS["fast"].width
    assert numbers * 2 * stream.fps * 3600 < 50e6


def test_features_do_not_depend_on_the_batches(tiny):
    frames = wandering(33, tiny.size)
    whole = described(tiny, frames)
    for batch in (1, 7):
        torch.testing.assert_close(described(tiny, frames, batch), whole, atol=2e-3, rtol=0)


def test_a_part_that_starts_a_memory_early_gives_the_same_features(tiny):
    frames, first = wandering(125, tiny.size), 13
    whole, part = described(tiny, frames), described(tiny, frames[first:], first_step=first)
    warm = round(tiny.memory * tiny.fps)
    for name in whole:
        torch.testing.assert_close(part[name][warm:], whole[name][first + warm :], atol=1e-3, rtol=0)
    assert not torch.allclose(part["moved"][:5], whole["moved"][first:][:5], atol=1e-2)


def test_no_step_waits_longer_than_the_look_ahead(tiny):
    state, given = tiny.start(), 0
    for pushed, frame in enumerate(wandering(12, tiny.size).split(1), start=1):
        given += len(state.push(frame.numpy())["moved"])
        assert pushed - given <= tiny.look_ahead * tiny.fps < tiny.fps


def test_motion_is_zero_where_nothing_moves_and_tells_left_from_right():
    stream, across = load_stream("motion"), [(20 + 3 * t, 40) for t in range(10)]
    assert not any(part.any() for part in described(stream, scene([(40, 40)] * 6)).values())
    for places, direction in ((across, 0), (across[::-1], 4)):
        counts = described(stream, scene(places))["motion_in_picture"].view(10, 8, -1)
        assert counts.square().sum((0, 2)).argmax() == direction


def test_the_subjects_own_motion_is_the_same_in_a_turned_picture():
    stream, frames = load_stream("motion"), wandering(10)
    upright, turned = described(stream, frames), described(stream, frames.rot90(1, (1, 2)))
    torch.testing.assert_close(turned["motion_of_subject"], upright["motion_of_subject"], atol=0.01, rtol=0)
    assert (turned["motion_in_picture"] - upright["motion_in_picture"]).abs().max() > 0.2


def test_a_moving_box_adds_no_motion_of_its_own():
    stream, picture = load_stream("motion"), scene([(40, 40)], SIDE + 20)[0]
    crops = torch.stack([picture[:SIDE, 2 * t : 2 * t + SIDE] for t in range(5)])
    assert stream.start().push(crops)["motion_amount"].any()
    assert not stream.start().push(crops, before=crops)["motion_amount"].any()


def test_wrong_frames_and_names_are_refused(tiny):
    with pytest.raises(ValueError, match=r"uint8 \(T, 160, 160, 3\), got torch.float32"):
        tiny.start().push(torch.zeros(2, SIDE, SIDE, 3))
    with pytest.raises(ValueError, match="one of motion, fast, default, best, got 'quick'"):
        load_stream("quick")


def test_the_version_rises_when_the_numbers_change(tiny):
    """If this fails, raise VERSION, and then put the new values here."""
    sums = [float(part.abs().sum()) for _, part in sorted(described(tiny, wandering(20, tiny.size)).items())]
    assert (VERSION, sums) == (2, pytest.approx([22.41, 69.34, 96.74, 65.53, 103.47, 20.23, 27.47], rel=2e-3))
