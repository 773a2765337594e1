import pytest
import torch

from motionexcite import IntervalFrameMotionExcitation, MotionExcitation


def plain(module, x):
    """The equations as written: convolve whole maps, subtract, and only then take the mean."""
    z = [module.squeeze(frame) for frame in x.unbind(1)]
    if isinstance(module, MotionExcitation):
        motion = [module.align(z[t + 1]) - z[t] for t in range(len(z) - 1)] + [torch.zeros_like(z[0])]
        offset = -0.5
    else:
        extended = z + z[-2:]
        motion = [module.align(extended[t + 2]) - z[t] for t in range(len(z))]
        offset = 0
    gates = [module.expand(m.mean((2, 3), keepdim=True)).sigmoid() + offset for m in motion]
    return x + torch.stack(gates, dim=1) * x


@pytest.mark.parametrize("kind", [MotionExcitation, IntervalFrameMotionExcitation])
@pytest.mark.parametrize(("frames", "height", "width"), [(8, 7, 7), (3, 4, 9), (2, 1, 2)])
def test_values_and_gradients_equal_the_equations(kind, frames, height, width):
    torch.manual_seed(0)
    module = kind(24, reduction=4, paper=True).double()
    for weight in module.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    x = torch.randn(2, frames, 24, height, width, dtype=torch.double, requires_grad=True)
    ours, truth = module(x), plain(module, x)
    torch.testing.assert_close(ours, truth)
    inputs = [x, *module.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (ours, truth)))


def test_new_modules_leave_features_as_they_were_up_to_scale():
    x = torch.randn(1, 4, 32, 3, 3)
    torch.testing.assert_close(MotionExcitation(32)(x), x)
    torch.testing.assert_close(IntervalFrameMotionExcitation(32)(x), 1.5 * x)


def test_bad_input_names_the_value_and_the_rule():
    with pytest.raises(ValueError, match=r"1\.\.8, the channels, got 16"):
        MotionExcitation(8)
    with pytest.raises(ValueError, match=r"\(B, T, 32, H, W\), got \(4, 32, 3, 3\)"):
        MotionExcitation(32)(torch.zeros(4, 32, 3, 3))
