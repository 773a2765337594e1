"""The paper's models against its tables and against the plain port."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import lite3d
from lite3d_oracle import in_port_layout, plain_port, port_of

# Layer, output shape as (height, width, time, channels), parameters.
TABLE_1 = [
    ("conv3d", (32, 32, 20, 32), 2_624),
    ("activation", (32, 32, 20, 32), 655_360),
    ("conv3d_1", (32, 32, 20, 32), 27_680),
    ("activation_1", (32, 32, 20, 32), 0),
    ("max_pooling3d", (10, 10, 6, 32), 0),
    ("dropout", (10, 10, 6, 32), 0),
    ("conv3d_2", (10, 10, 6, 64), 55_360),
    ("activation_2", (10, 10, 6, 64), 0),
    ("conv3d_3", (10, 10, 6, 64), 110_656),
    ("activation_3", (10, 10, 6, 64), 0),
    ("max_pooling3d_1", (3, 3, 2, 64), 0),
    ("dropout_1", (3, 3, 2, 64), 0),
    ("time_distributed", (3, 384), 0),
    ("self_attention", (3, 512), 589_824),
    ("dense", (3, 512), 262_656),
    ("batch_normalization", (3, 512), 2_048),
    ("dropout_2", (3, 512), 0),
    ("global_average_pooling1d", (512,), 0),
    ("dense_1", (20,), 10_260),
]


def keras_count(module: nn.Module) -> int:
    """Parameters as Keras counts them, with BatchNorm's running statistics."""
    return sum(tensor.numel() for tensor in module.state_dict().values() if tensor.is_floating_point())


def keras_shape(x: torch.Tensor) -> tuple[int, ...]:
    return tuple((x.permute(0, 3, 4, 2, 1) if x.ndim == 5 else x).shape[1:])


def lively_model() -> nn.Module:
    """Lite3DCNN without dropout, and with weights large enough for every layer to show in the logits."""
    model = lite3d.Lite3DCNN(5)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.mul_(4).add_(0.05 * torch.randn_like(parameter))
    return without_dropout(model)


def without_dropout(model: nn.Module) -> nn.Module:
    for layer in model.modules():
        if isinstance(layer, nn.Dropout):
            layer.p = 0.0
    return model


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    return ((actual - expected).norm() / expected.norm()).item()


def test_the_port_is_table_1():
    x, rows = torch.rand(1, *lite3d.CLIP_SHAPE), []
    for name, layer in plain_port(20).named_children():
        x = layer(x)
        rows.append((name, keras_shape(x), keras_count(layer)))
    assert rows == TABLE_1


def test_the_model_is_table_1_less_the_borders_that_the_first_pool_discards():
    model = lite3d.Lite3DCNN(20)
    trunk = [*model.trunk.fine, *model.trunk.coarse]
    x, shapes = torch.rand(1, 3, 21, 33, 33), []  # a clip with its near borders padded
    for layer in trunk:
        x = layer(x)
        shapes.append(keras_shape(x))
    assert shapes == [(31, 31, 19, 32)] * 4 + [shape for _, shape, _ in TABLE_1[4:12]]

    counts = map(keras_count, [*trunk, model.mixer, model.dense, model.norm, model.classifier])
    assert [count for count in counts if count] == [count for _, _, count in TABLE_1 if count]
    assert keras_count(model) == 1_716_468
    assert [layer.p for layer in model.modules() if isinstance(layer, nn.Dropout)] == [0.25, 0.25, 0.5]


def test_logits_and_gradients_equal_the_ports(monkeypatch):
    monkeypatch.setattr("lite3d.trunk._CLIPS_AT_ONCE", 2)  # so that three clips split unevenly
    model = lively_model()
    port = without_dropout(port_of(model, 5))
    clips, labels = torch.rand(3, *lite3d.CLIP_SHAPE), torch.tensor([0, 3, 4])

    logits, expected = model(clips), port(clips)
    F.cross_entropy(logits, labels).backward()
    F.cross_entropy(expected, labels).backward()

    assert relative_error(logits, expected) < 1e-4
    for (name, ours), theirs in zip(model.named_parameters(), port.parameters(), strict=True):
        assert relative_error(in_port_layout(ours.grad), theirs.grad) < 1e-3, name


@torch.no_grad()
def test_bfloat16_stays_close_to_the_port():
    model, clips = lively_model().eval(), torch.rand(1, *lite3d.CLIP_SHAPE)
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(clips)
    assert relative_error(logits.float(), port_of(model, 5).eval()(clips)) < 0.05


def test_initial_weights_are_glorot():
    _, prelu, conv, *_ = lite3d.Lite3DCNN(5).trunk.fine
    assert_close(conv.weight.abs().max().item(), (6 / (27 * 32 + 27 * 32)) ** 0.5, rtol=0.01, atol=0)
    assert not conv.bias.any()
    assert (prelu.weight == 0.25).all()


TRUNK = 851_680
ONE_WAY_LSTM = 4 * 512 * (384 + 512 + 2)
NORM_AND_CLASSIFIER = 2_048 + 5_130


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("plain", TRUNK + (1_152 + 1) * 512 + NORM_AND_CLASSIFIER),
        ("lstm", TRUNK + ONE_WAY_LSTM + (512 + 1) * 512 + NORM_AND_CLASSIFIER),
        ("bilstm", TRUNK + 2 * ONE_WAY_LSTM + (1_024 + 1) * 512 + NORM_AND_CLASSIFIER),
        ("c3d", pytest.approx(52.87e6, abs=0.005e6)),  # Table 3
    ],
)
def test_parameters_of_the_comparison_models(name, expected):
    with torch.device("meta"):
        assert keras_count(lite3d.MODELS[name](10)) == expected
