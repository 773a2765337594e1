import pytest
import torch
from torch.nn import functional as F

import motionexcite
from motionexcite.backbones.siglip import SiglipText
from motionexcite.backbones.siglip_tokens import SiglipTokenizer
from tiny_siglip import LENGTH, SIZE, write_tiny_siglip


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    return str(folder), write_tiny_siglip(folder)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-6), ("bfloat16", 0.02), ("int8", 0.03)])
def test_both_halves_give_the_vectors_of_transformers(tiny, precision, tolerance):
    if precision == "int8" and not motionexcite.has_int8("cpu"):
        pytest.skip("this CPU has no int8")
    folder, model = tiny
    clips = torch.randint(256, (2, 4, SIZE, SIZE, 3), generator=torch.Generator().manual_seed(0)).byte()
    tokens = [SiglipTokenizer(folder)(text) for text in ["a dog", "someone falls"] * 9]
    expected = model(torch.tensor(tokens), clips.flatten(0, 1).movedim(-1, 1) / 127.5 - 1)
    backbone = motionexcite.load_backbone("siglip", weights=folder, size=SIZE)
    for one in (backbone.for_inference("cpu", precision), backbone):
        torch.testing.assert_close(
            one(clips)["words"].flatten(0, 1), expected.image_embeds, atol=tolerance, rtol=0
        )
    found = SiglipText(folder, "cpu", precision)(tokens)
    torch.testing.assert_close(found, expected.text_embeds, atol=tolerance, rtol=0)
    assert F.cosine_similarity(found[0], found[1], dim=0) < 0.999


def test_a_text_is_lowered_padded_and_never_cut_short(tiny):
    tokenize = SiglipTokenizer(tiny[0])
    assert tokenize("Ab") == [3, 4, 1] + [0] * (LENGTH - 3)
    assert tokenize("<eos>").count(1) == 1
    assert tokenize("a" * (LENGTH - 1))[-1] == 1
    with pytest.raises(ValueError, match=r"65 tokens .* and 64 are read"):
        tokenize("a" * LENGTH)


def test_another_size_is_refused(tiny):
    with pytest.raises(ValueError, match="takes frames of 32 pixels, got 224"):
        motionexcite.load_backbone("siglip", weights=tiny[0])
