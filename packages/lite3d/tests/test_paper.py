"""The paper's models against its tables and against the plain port."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import lite3d
from lite3d.cpu_trunk import run_trunk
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


def test_the_model_is_table_1():
    model = lite3d.Lite3DCNN(20)
    trunk = [*model.trunk.fine, *model.trunk.coarse]
    x, shapes = torch.rand(1, *lite3d.CLIP_SHAPE), []
    for layer in trunk:
        x = layer(x)
        shapes.append(keras_shape(x))
    assert shapes == [shape for _, shape, _ in TABLE_1[:12]]

    counts = map(keras_count, [*trunk, model.mixer, model.dense, model.norm, model.classifier])
    assert [count for count in counts if count] == [count for _, _, count in TABLE_1 if count]
    assert keras_count(model) == 1_716_468
    assert [layer.p for layer in model.modules() if isinstance(layer, nn.Dropout)] == [0.25, 0.25, 0.5]


@pytest.fixture(params=["cpu", "gpu", "compiler"])
def route(request, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)  # so that five clips split unevenly
    if request.param == "gpu":
        monkeypatch.setattr("lite3d.trunk._takes_cpu_route", lambda _: False)
    if request.param == "compiler":
        monkeypatch.setattr(torch.jit, "is_tracing", lambda: True)


def test_logits_and_gradients_equal_the_ports(route):
    model = lively_model()
    port = without_dropout(port_of(model, 5))
    clips, labels = torch.rand(5, *lite3d.CLIP_SHAPE), torch.arange(5)

    logits, expected = model(clips), port(clips)
    F.cross_entropy(logits, labels).backward()
    F.cross_entropy(expected, labels).backward()

    assert relative_error(logits, expected) < 1e-4
    for (name, ours), theirs in zip(model.named_parameters(), port.parameters(), strict=True):
        assert relative_error(in_port_layout(ours.grad), theirs.grad) < 1e-3, name


@torch.no_grad()
def test_bfloat16_stays_close_to_the_port(route):
    model, clips = lively_model().eval(), torch.rand(2, *lite3d.CLIP_SHAPE)
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(clips)
    assert relative_error(logits.float(), port_of(model, 5).eval()(clips)) < 0.05


@torch.no_grad()
def test_in_bfloat16_the_cpu_route_rounds_no_more_than_the_layers():
    trunk, clips = lively_model().trunk, torch.rand(1, *lite3d.CLIP_SHAPE)
    exact = run_trunk(trunk.fine, trunk.coarse, clips)
    with torch.autocast("cpu", torch.bfloat16):
        route, layers = run_trunk(trunk.fine, trunk.coarse, clips), trunk.coarse(trunk.fine(clips))
    assert relative_error(route.float(), exact) < 1.3 * relative_error(layers.float(), exact)


def test_in_float64_the_cpu_route_is_the_layers_to_the_last_digits():
    trunk, clips = lively_model().trunk.double(), torch.rand(1, *lite3d.CLIP_SHAPE, dtype=torch.float64)
    with torch.no_grad():
        actual, expected = run_trunk(trunk.fine, trunk.coarse, clips), trunk.coarse(trunk.fine(clips))
    assert relative_error(actual, expected) < 1e-12


@pytest.mark.parametrize("layer", [0, -1])
def test_the_cpu_route_applies_each_dropout(layer):
    trunk, clips = lively_model().trunk, torch.rand(1, *lite3d.CLIP_SHAPE)
    trunk.coarse[layer].p = 0.25
    with torch.no_grad():
        assert relative_error(trunk.train()(clips), trunk.eval()(clips)) > 0.1


def test_the_cpu_route_takes_half_the_ports_arithmetic():
    counts = []
    for model in (lite3d.Lite3DCNN(5), plain_port(5)):
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            model(torch.rand(1, *lite3d.CLIP_SHAPE))
        counts.append(counter.get_total_flops())
    assert counts[0] < counts[1] / 2


def test_stored_weights_keep_their_names():
    layers = ["fine.0", "fine.2", "coarse.1", "coarse.3"]
    names = {f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias")} | {"fine.1.weight"}
    assert set(lite3d.Lite3DCNN(5).trunk.state_dict()) == names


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
