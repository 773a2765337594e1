"""The improved variant and the maps that it reads."""

import math

import torch
import torch.nn.functional as F
from torch.testing import assert_close

import lite3d
from lite3d import cues


def moving_bar(direction: int) -> torch.Tensor:
    """A clip of a white column that crosses a black frame, one pixel a frame, from column 6 or to it."""
    clip = torch.zeros(lite3d.CLIP_SHAPE)
    for frame, column in enumerate(range(6, 26)[::direction]):
        clip[:, frame, :, column] = 1
    return clip


def test_it_has_under_a_fifth_of_the_papers_parameters():
    improved, paper = (
        sum(parameter.numel() for parameter in lite3d.MODELS[name](30).parameters())
        for name in ("improved", "lite3dcnn")
    )
    assert improved < paper / 5


def test_motion_of_a_moving_bar():
    maps = cues.motion(moving_bar(1)[None], starts=torch.tensor([0, 3]))
    steps, deviation, activity = maps[0, :, 1, 0].split([4, 3, 1])  # the second snippet's top row

    # Each step changes 2 of 32 columns by 1, so the root mean square is 1/4.
    change = 2 * math.tanh(1 / (0.25 + 0.01) / 2)
    expected = torch.zeros(4, 32)
    for step in range(4):
        expected[step, 9 + step], expected[step, 10 + step] = -change, change
    assert_close(steps, expected)
    assert deviation.argmax(1).tolist() == [11, 11, 11]
    assert_close(activity[0, 4:9], torch.tensor([0, 0, 1, 2, 2]) * change / 19)


def test_motion_ignores_a_still_background():
    clips, starts = moving_bar(1)[None] / 2, torch.tensor([0, 15])
    background = torch.rand(1, 3, 1, 32, 32) / 2
    assert_close(cues.motion(clips + background, starts), cues.motion(clips, starts), atol=1e-4, rtol=0)


def test_appearance_is_the_standardised_middle_frame():
    clips = torch.rand(1, *lite3d.CLIP_SHAPE)
    frame = clips[:, :, 7:8]
    expected = (frame - frame.mean()) / (frame.std(correction=0) + 0.05)
    assert_close(cues.appearance(clips, starts=torch.tensor([5])), expected)


def test_a_blank_clip_gives_finite_logits():
    assert lite3d.LiteMotionCNN(3).eval()(torch.zeros(1, *lite3d.CLIP_SHAPE)).isfinite().all()


def test_it_learns_the_direction_of_motion():
    clips, labels = torch.stack([moving_bar(1), moving_bar(-1)] * 2), torch.tensor([0, 1, 0, 1])
    model = lite3d.LiteMotionCNN(2)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for _ in range(30):
        optimizer.zero_grad()
        F.cross_entropy(model(lite3d.augment(clips, flip=False)), labels).backward()
        optimizer.step()
    assert (model.eval()(clips).softmax(1)[range(4), labels] > 0.8).all()
