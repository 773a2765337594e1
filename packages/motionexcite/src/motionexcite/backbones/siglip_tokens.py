"""From text to the token ids that SigLIP 2 reads. It needs no torch, so a bad text is refused at once."""

import json
import unicodedata
from pathlib import Path

from motionexcite.backbones.hub import WeightsError, find_weights

_LENGTH = 64  # tokens, where the configuration doesn't say


class SiglipTokenizer:
    """The tokenizer of a Hugging Face repository or a folder.

    Attributes:
        length: the most tokens that the model reads, with the one that ends a text.
    """

    def __init__(self, weights: str | Path) -> None:
        from tokenizers import Tokenizer

        config, file = (find_weights(weights, name) for name in ("config.json", "tokenizer.json"))
        try:
            text_config = json.loads(config.read_bytes()).get("text_config", {})
            self._tokenizer = Tokenizer.from_file(str(file))
        except Exception as error:  # `tokenizers` raises nothing narrower
            raise WeightsError(f"can't read the tokenizer of {weights}: {error}") from error
        self.length: int = text_config.get("max_position_embeddings", _LENGTH)
        self._tokenizer.no_truncation()
        self._tokenizer.enable_padding(length=self.length)
        self._tokenizer.encode_special_tokens = True  # a user's "<eos>" is text like any other

    def __call__(self, text: str) -> list[int]:
        """`length` ids, in lower case and padded as in training. Too long a text raises ValueError."""
        ids = self._tokenizer.encode(unicodedata.normalize("NFC", text).lower()).ids
        if len(ids) > self.length:
            raise ValueError(
                f"it has {len(ids)} tokens (words or parts of words), and {self.length} are read"
            )
        return ids
