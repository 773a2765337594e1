import pytest
import torch
from torch.testing import assert_close

import lite3d


def test_the_result_is_a_valid_batch_and_the_input_is_untouched():
    clips = torch.rand(4, *lite3d.CLIP_SHAPE).contiguous(memory_format=torch.channels_last_3d)
    before = clips.clone()
    result = lite3d.augment(clips)
    assert (result.shape, result.dtype) == (clips.shape, clips.dtype)
    assert 0 <= result.min() < result.max() <= 1
    assert torch.equal(clips, before)


def test_frames_of_a_clip_change_alike_and_clips_differently():
    still = torch.rand(1, 3, 1, 32, 32).expand(2, *lite3d.CLIP_SHAPE)
    result = lite3d.augment(still)
    assert_close(result, result[:, :, :1].expand_as(result))
    assert (result[0] - result[1]).abs().mean() > 0.05


@pytest.mark.parametrize(("flip", "share"), [(False, 0.0), (True, pytest.approx(0.5, abs=0.2))])
def test_share_of_mirrored_clips(flip, share):
    ramp = torch.linspace(0, 0.3, 32)
    brightest_at_bottom_right = (0.1 + ramp + ramp[:, None]).expand(64, *lite3d.CLIP_SHAPE)
    frames = lite3d.augment(brightest_at_bottom_right, flip=flip)[:, 0, 0]
    assert (frames[:, 16, 8] > frames[:, 16, 24]).float().mean().item() == share
    assert (frames[:, 8, 16] < frames[:, 24, 16]).all()  # never upside down


def test_a_generator_is_the_only_source_of_randomness():
    clips = torch.rand(2, *lite3d.CLIP_SHAPE)
    state = torch.get_rng_state()
    first, again, other = (
        lite3d.augment(clips, generator=torch.Generator().manual_seed(seed)) for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), state)


def test_autocast_changes_nothing():
    clips = torch.rand(2, *lite3d.CLIP_SHAPE)
    expected = lite3d.augment(clips, generator=torch.Generator().manual_seed(1))
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(lite3d.augment(clips, generator=torch.Generator().manual_seed(1)), expected)


def test_a_clip_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"20 frames, .* got \(1, 3, 8, 32, 32\)"):
        lite3d.augment(torch.rand(1, 3, 8, 32, 32))
