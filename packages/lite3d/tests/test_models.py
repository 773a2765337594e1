"""What every model promises: the same input, logits out, training and export."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import lite3d

SMALL_MODELS = [name for name in lite3d.MODELS if name != "c3d"]


@pytest.mark.parametrize("name", lite3d.MODELS)
def test_training_reaches_every_parameter(name):
    model = lite3d.MODELS[name](4)
    logits = model(torch.rand(2, *lite3d.CLIP_SHAPE))
    F.cross_entropy(logits, torch.tensor([0, 3])).backward()
    assert logits.shape == (2, 4)
    for key, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all(), key
        assert parameter.grad.any(), key


@pytest.mark.parametrize("name", SMALL_MODELS)
@torch.no_grad()
def test_in_eval_mode_a_clip_gives_the_same_logits_in_any_batch_and_layout(name):
    model = lite3d.MODELS[name](4).eval()
    clips = torch.rand(2, *lite3d.CLIP_SHAPE)
    as_decoded = clips[1:].contiguous(memory_format=torch.channels_last_3d)
    assert_close(model(as_decoded), model(clips)[1:])


@pytest.mark.parametrize("name", lite3d.MODELS)
def test_bad_clips_are_refused_with_the_value_and_the_rule(name):
    with torch.device("meta"):
        model = lite3d.MODELS[name](4)
    with pytest.raises(ValueError, match=r"3 channels, 20 frames, .* got \(1, 20, 3, 32, 32\)"):
        model(torch.rand(1, 20, 3, 32, 32))
    with pytest.raises(ValueError, match=r"\(batch, .* got \(3, 20, 32, 32\)"):
        model(torch.rand(lite3d.CLIP_SHAPE))
    with pytest.raises(ValueError, match=r"floating point.* got torch.uint8"):
        model(torch.zeros(1, *lite3d.CLIP_SHAPE, dtype=torch.uint8))


@pytest.mark.parametrize("name", ["lite3dcnn", "improved"])
@torch.no_grad()
def test_onnx_export_takes_any_batch_size(name):
    pytest.importorskip("onnxscript")
    onnxruntime = pytest.importorskip("onnxruntime")
    model = lite3d.MODELS[name](4).eval()
    clips = torch.rand(9, *lite3d.CLIP_SHAPE)
    program = torch.onnx.export(model, (clips[:2],), dynamo=True, dynamic_shapes=({0: "batch"},))
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    for batch in (clips[:1], clips):
        (logits,) = session.run(None, {"clips": batch.numpy()})
        assert_close(torch.from_numpy(logits), model(batch), rtol=1e-4, atol=1e-6)
