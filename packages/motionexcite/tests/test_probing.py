"""A torch whose private operators are missing, or have changed."""

from unittest.mock import Mock

import pytest
import torch

import motionexcite
from motionexcite.kernels import probing
from motionexcite.kernels.linear import linear
from motionexcite_oracle import moving_clips

pytestmark = pytest.mark.skipif(not motionexcite.has_int8("cpu"), reason="the operators need an x86 CPU")


@pytest.fixture(autouse=True)
def unprobed():
    def forget():
        for cached in (probing._works, probing._report, probing.has_bfloat16):
            cached.cache_clear()

    forget()
    yield
    forget()


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (torch.ops.mkldnn, "_linear_pointwise"),
        (torch.ops.mkldnn, "_is_mkldnn_bf16_supported"),
        (torch.ops.onednn, "qlinear_prepack"),
        (torch.ops.onednn, "qlinear_pointwise"),
        (torch.cpu, "_is_avx512_bf16_supported"),
    ],
)
def test_plain_operators_take_over_and_that_is_said_once(owner, name, monkeypatch, caplog):
    monkeypatch.setattr(owner, name, Mock(side_effect=AttributeError))
    backbone = motionexcite.load_backbone("timm/test_vit", weights=None, frames=2, size=32)
    clips = moving_clips(1, 2, 32)
    motionexcite.has_bfloat16()
    for precision in ["float32", "bfloat16", *["int8"] * motionexcite.has_int8("cpu")]:
        found, exact = (one(clips)["frames"] for one in (backbone.for_inference("cpu", precision), backbone))
        assert (found - exact).norm() < 0.05 * exact.norm()
        if precision != "int8":  # which puts single values of a random network further off
            torch.testing.assert_close(found, exact, atol=0.1, rtol=0)
    (record,) = caplog.records
    assert "plain, slower ones" in record.message


def test_an_operator_whose_answers_have_changed_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", lambda x, weight, *rest: x @ weight.T)
    assert not probing.uses_onednn(torch.device("cpu"), torch.float32)


@pytest.mark.parametrize("gelu", [None, "none", "tanh"])
def test_the_fast_layer_takes_either_gelu_and_says_nothing(gelu, caplog):
    x = torch.linspace(-4, 4, 32)[None]
    expected = torch.nn.functional.gelu(x, approximate=gelu) if gelu else x
    found = linear(torch.eye(32), torch.zeros(32), torch.device("cpu"), "float32", gelu)(x)
    torch.testing.assert_close(found, expected)
    assert not caplog.records
