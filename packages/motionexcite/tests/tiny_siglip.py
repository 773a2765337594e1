"""A SigLIP of a few thousand random weights, in a folder, with a tokenizer that reads letter by letter."""

import string

SIZE, LENGTH = 32, 64


def write_tiny_siglip(folder):
    import torch
    from tokenizers import Tokenizer, models, processors
    from transformers import SiglipConfig, SiglipModel

    vocabulary = {
        token: n for n, token in enumerate(["<pad>", "<eos>", "<unk>", *string.ascii_lowercase, " "])
    }
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {"vocab_size": len(vocabulary), "bos_token_id": None, "eos_token_id": 1}
    config = SiglipConfig(
        text_config=sizes | text, vision_config=sizes | {"image_size": SIZE, "patch_size": 8}
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = SiglipModel(config).eval().requires_grad_(False)
        for weight in model.parameters():
            weight += 0.1 * torch.randn_like(weight)  # biases start at zero, where a lost one wouldn't show
    model.save_pretrained(folder)
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>"))
    tokenizer.add_special_tokens(["<pad>", "<eos>"])
    tokenizer.post_processor = processors.TemplateProcessing(single="$A <eos>", special_tokens=[("<eos>", 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    return model


def use_tiny_siglip(monkeypatch, folder):
    """Makes `runner` read names and searches with such a model."""
    from runner.models.words import BACKBONE

    write_tiny_siglip(folder)
    monkeypatch.setitem(BACKBONE, "weights", str(folder))
    monkeypatch.setitem(BACKBONE, "size", SIZE)
