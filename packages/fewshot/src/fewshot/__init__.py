"""Few-shot episodes, heads and evaluation, on features that any backbone made."""

from fewshot.episodes import Episode, EpisodeError, EpisodeSampler
from fewshot.evaluation import Evaluation, Evaluator, evaluate
from fewshot.features import Features
from fewshot.heads.alignment import OTAM, BiMHM
from fewshot.heads.base import Head
from fewshot.heads.prototypes import Prototypes
from fewshot.heads.ridge import Ridge
from fewshot.heads.trx import TRX
from fewshot.support import SupportSet, Verdicts

__all__ = [
    "OTAM",
    "TRX",
    "BiMHM",
    "Episode",
    "EpisodeError",
    "EpisodeSampler",
    "Evaluation",
    "Evaluator",
    "Features",
    "Head",
    "Prototypes",
    "Ridge",
    "SupportSet",
    "Verdicts",
    "evaluate",
]
