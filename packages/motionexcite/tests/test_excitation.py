import pytest
import torch

from motionexcite import IntervalFrameMotionExcitation, MotionExcitation


def plain(module, x, paper):
    """The equations as written: convolve whole maps, subtract, and only then take the mean."""
    z = [module.squeeze(frame) for frame in x.unbind(1)]
    if isinstance(module, MotionExcitation):
        motion = [module.align(z[t + 1]) - z[t] for t in range(len(z) - 1)] + [torch.zeros_like(z[0])]
        offset = -0.5
    else:
        extended = z + z[-2:]
        motion = [module.align(extended[t + 2]) - z[t] for t in range(len(z))]
        offset = 0
    pooled = torch.stack([m.mean((2, 3), keepdim=True) for m in motion])  # (T, B, C / r, 1, 1)
    if not paper:
        scaled = (pooled - pooled.mean((0, 1))) / (pooled.var((0, 1), correction=0) + 1e-5).sqrt()
        pooled = scaled * module.norm.weight[:, None, None] + module.norm.bias[:, None, None]
    gates = [module.expand(m).sigmoid() + offset for m in pooled]
    return x + torch.stack(gates, dim=1) * x


@pytest.mark.parametrize("kind", [MotionExcitation, IntervalFrameMotionExcitation])
@pytest.mark.parametrize(("frames", "height", "width"), [(8, 7, 7), (3, 4, 9), (2, 1, 2)])
@pytest.mark.parametrize("paper", [True, False])
def test_values_and_gradients_equal_the_equations(kind, paper, frames, height, width):
    torch.manual_seed(0)
    module = kind(24, reduction=4, paper=paper).double()
    for weight in module.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    x = torch.randn(2, frames, 24, height, width, dtype=torch.double, requires_grad=True)
    ours, truth = module(x), plain(module, x, paper)
    torch.testing.assert_close(ours, truth)
    inputs = [x, *module.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (ours, truth)))


def test_new_modules_leave_features_as_they_were_up_to_scale():
    x = torch.randn(1, 4, 32, 3, 3)
    torch.testing.assert_close(MotionExcitation(32)(x), x)
    torch.testing.assert_close(IntervalFrameMotionExcitation(32)(x), 1.5 * x)


@pytest.mark.parametrize("kind", [MotionExcitation, IntervalFrameMotionExcitation])
@torch.no_grad()
def test_a_new_module_sees_no_motion_in_a_still_clip(kind):
    torch.manual_seed(0)
    module, still = kind(32, reduction=4).eval(), torch.rand(1, 1, 32, 3, 3).repeat(1, 4, 1, 1, 1)
    before = module(still)
    module.expand.weight.normal_()
    torch.testing.assert_close(module(still), before)


@pytest.mark.parametrize("kind", [MotionExcitation, IntervalFrameMotionExcitation])
@pytest.mark.parametrize("paper", [True, False])
def test_the_first_update_survives_bfloat16_unless_built_as_in_the_paper(kind, paper):
    torch.manual_seed(0)
    module, x = kind(32, reduction=4, paper=paper), (0.1 * torch.rand(4, 8, 32, 4, 4)).bfloat16()
    optimizer = torch.optim.Adam(module.parameters(), lr=0.01)
    with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        before = module(x)
        (before * torch.randn_like(x)).sum().backward()
        optimizer.step()
        changed = (module(x) != before).float().mean().item()
    assert changed < 0.05 if paper else changed > 0.3


def test_bad_input_names_the_value_and_the_rule():
    with pytest.raises(ValueError, match=r"1\.\.8, the channels, got 16"):
        MotionExcitation(8)
    with pytest.raises(ValueError, match=r"\(B, T, 32, H, W\), got \(4, 32, 3, 3\)"):
        MotionExcitation(32)(torch.zeros(4, 32, 3, 3))
