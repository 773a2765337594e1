import pytest
import torch
from torch.nn import functional as F

from motionexcite import Motion, flow_histograms, moving_parts
from motionexcite.descriptors.flow import optical_flow, pixel_grid, without_camera


def texture(seed, size=112):
    coarse = torch.rand(1, 1, size // 6, size // 6, generator=torch.Generator().manual_seed(seed))
    return F.interpolate(coarse, size, mode="bicubic")[0]


def pairs(step, seed=0, pan=0):
    """A square moves by `step`, (rows, columns), before a wall, and the camera pans."""
    frames = texture(seed).repeat(2, 3, 1, 1)
    for frame, (row, column) in zip(frames, [(0, 0), step], strict=True):
        frame[:, 40 + row : 76 + row, 38 + column : 74 + column] = texture(seed + 1, 36)
    frames[1] = frames[1].roll(pan, -1)
    return frames.repeat(4, 1, 1, 1)


@pytest.mark.parametrize(("right", "down"), [(1, 0), (-3, 2), (7, -5)])
def test_flow_finds_a_shift(right, down):
    image = texture(0)[None]
    flow = optical_flow(image, image.roll((down, right), (2, 3)))[0, :, 20:-20, 20:-20]
    assert flow.flatten(1).median(1).values.tolist() == pytest.approx([right, down], abs=0.1)


def test_pan_and_zoom_are_removed_and_the_actor_stays():
    actor = torch.zeros(1, 2, 56, 56)
    actor[:, 1, 10:30, 10:25] = 3
    camera = 2 * pixel_grid(actor).movedim(-1, 0) + 4
    torch.testing.assert_close(without_camera(actor + camera), actor, atol=0.02, rtol=0)


def test_histograms_follow_the_motion_and_not_the_scene_or_the_camera():
    down, again, up = (
        flow_histograms(Motion.of(p))[0] for p in (pairs((2, 0)), pairs((2, 0), 5, 2), pairs((-2, 0)))
    )
    assert down.norm() == pytest.approx(1, abs=1e-4)
    assert (down - again).norm() < (down - up).norm() / 2


def test_a_mirror_image_changes_only_the_direction():
    clip = pairs((1, 2))
    (flow, direction), (mirrored, opposite) = (flow_histograms(Motion.of(c)) for c in (clip, clip.flip(-1)))
    torch.testing.assert_close(mirrored, flow, atol=1e-3, rtol=0)
    torch.testing.assert_close(opposite, -direction, atol=1e-3, rtol=0)
    assert direction.norm() > 0.3


@pytest.mark.parametrize(("step", "way"), [((0, 2), 0), ((0, -2), 0), ((2, 0), 1), ((-2, 0), 2)])
def test_moving_parts_are_the_tokens_that_move_filed_by_direction(step, way):
    tokens = torch.tensor([1.0, 0]).repeat(2, 14, 14, 1)
    tokens[:, 4:10, 4:10] = torch.tensor([0.0, 1])
    by_way = moving_parts(tokens, Motion.of(pairs(step))).view(2, 3, 2).square().sum(0)
    assert by_way[way, 1] > 0.7


def test_a_blank_clip_has_finite_descriptors():
    motion = Motion.of(torch.zeros(4, 3, 32, 32))
    assert all(
        part.isfinite().all()
        for part in (*flow_histograms(motion), moving_parts(torch.ones(2, 2, 2, 3), motion))
    )
