"""How far apart a head finds clips, for maps such as t-SNE's."""

import torch
from torch import Tensor

from fewshot.episodes.sampler import Labels
from fewshot.features import Features, count, map_clips, parts
from fewshot.heads.alignment import FrameMatching
from fewshot.heads.base import Head, inference
from fewshot.heads.prototypes import Prototypes
from fewshot.heads.ridge import Ridge
from fewshot.heads.trx import TRX
from fewshot.support.support_set import SupportSet


def clip_distances(head: Head, features: Features, labels: Labels) -> Tensor:
    """Distances (clips, clips) in what `head` compares: symmetric, and 0 on the diagonal.

    Most built-in heads give minus a squared distance as the logit of a class with one clip. `Ridge` compares
    in a space that it weighs by `labels`. For a head of your own, they are those between encoded clips.
    """
    with inference(head):
        if isinstance(head, Ridge):
            squares = -SupportSet(head, features, labels).classify(features).similarity
        elif isinstance(head, TRX | Prototypes | FrameMatching):
            squares = -_one_shot_logits(head, features)
        else:
            encoded = map_clips(head.encode, features)
            points = torch.cat([part.reshape(len(part), -1).float() for part in parts(encoded)], dim=1)
            squares = torch.cdist(points, points).square()
    squares = squares + squares.T
    return (squares - squares.min()).fill_diagonal_(0).div(2).sqrt().cpu()


def _one_shot_logits(head: Head, features: Features) -> Tensor:
    """(clips, clips): each clip as a query, against each as a class of its own."""
    encoded, each = map_clips(head.encode, features), torch.arange(count(features))
    return parts(map_clips(lambda query: head.compare(encoded, each, query), encoded, chunk=8))[0]
