"""Lite-3DCNN and the paper's three variants of it, which differ only in how they mix the trunk's tokens."""

from torch import Tensor, nn

from lite3d.mixers import LSTM, Concatenate, SelfAttention
from lite3d.trunk import NUM_TOKENS, TOKEN_SIZE, Trunk
from lite3d.weights import init_glorot

_WIDTH = 512


class _TokenClassifier(nn.Module):
    """Table 1 with any `mixer`, giving `mixed_size` features a token, in the place of self-attention."""

    def __init__(self, mixer: nn.Module, mixed_size: int, num_classes: int) -> None:
        super().__init__()
        self.trunk = Trunk()
        self.mixer = mixer
        self.dense = nn.Linear(mixed_size, _WIDTH)
        self.norm = nn.BatchNorm1d(_WIDTH)  # The paper gives no momentum or epsilon: these are PyTorch's.
        self.dropout = nn.Dropout(0.5)
        self.classifier = nn.Linear(_WIDTH, num_classes)
        init_glorot(self)

    def forward(self, clips: Tensor) -> Tensor:
        """(B, 3, 20, 32, 32) in [0, 1] -> logits (B, N). The paper's last softmax is left to the loss."""
        tokens = self.mixer(self.trunk(clips))
        features = self.dense(tokens).relu().mT  # (B, 512, tokens)
        return self.classifier(self.dropout(self.norm(features)).mean(-1))


class Lite3DCNN(_TokenClassifier):
    """The paper's model (Table 1): four 3D convs, then self-attention over three horizontal bands.

    Takes RGB clips (B, 3, 20, 32, 32) in [0, 1], and returns logits (B, num_classes).
    """

    def __init__(self, num_classes: int) -> None:
        super().__init__(SelfAttention(TOKEN_SIZE, _WIDTH), _WIDTH, num_classes)


class Lite3DCNNPlain(_TokenClassifier):
    """`Lite3DCNN` without attention: the convs' 1,152 features go straight to the dense layer."""

    def __init__(self, num_classes: int) -> None:
        super().__init__(Concatenate(), NUM_TOKENS * TOKEN_SIZE, num_classes)


class Lite3DCNNLSTM(_TokenClassifier):
    """`Lite3DCNN` with an LSTM of 512 units in the place of attention."""

    def __init__(self, num_classes: int) -> None:
        super().__init__(LSTM(TOKEN_SIZE, _WIDTH), _WIDTH, num_classes)


class Lite3DCNNBiLSTM(_TokenClassifier):
    """`Lite3DCNN` with an LSTM of 512 units each way in the place of attention."""

    def __init__(self, num_classes: int) -> None:
        super().__init__(LSTM(TOKEN_SIZE, _WIDTH, bidirectional=True), 2 * _WIDTH, num_classes)
