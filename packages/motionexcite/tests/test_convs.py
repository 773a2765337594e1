from copy import deepcopy

import pytest
import torch
from torch import nn

from motionexcite.kernels.convs import MatmulConv2d, use_matmul


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (5, 3), (4, 4), (7, 7)])
def test_values_and_gradients_equal_a_convolutions(size, stride, shape):
    torch.manual_seed(0)
    plain = nn.Conv2d(3, 5, size, stride, padding=size // 2).double()
    use_matmul(fast := deepcopy(plain))
    assert isinstance(fast, MatmulConv2d)
    x = torch.randn(2, 3, *shape, dtype=torch.double, requires_grad=True)
    found, expected = (
        (y := c(x), torch.autograd.grad(y.square().sum(), [x, c.weight])) for c in (fast, plain)
    )
    torch.testing.assert_close(found, expected)
