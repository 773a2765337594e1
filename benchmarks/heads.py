"""Test episodes through `fewshot.Evaluator`, on synthetic features of ResNet-50's size, on one thread."""

from collections.abc import Iterator

from measuring import fastest, matmul_peak, operations, print_table

# isort: split
import torch

import fewshot
from fewshot_oracle import textbook_trx
from runner.models.networks import HEADS

CLASSES, CLIPS, EPISODES = 20, 10, 40


def rows(name: str, peak: float) -> Iterator[list[object]]:
    head = (HEADS[name](2048) if name in ("hme", "trx") else HEADS[name]()).eval()
    features, labels = torch.rand(CLASSES * CLIPS, 8, 2048), torch.arange(CLASSES).repeat(CLIPS)
    evaluator = fewshot.Evaluator(head, features)
    for way, shot in ((5, 1), (5, 5), (20, 5)):
        sampler, count = fewshot.EpisodeSampler(labels, way=way, shot=shot), EPISODES * 5 // way
        support, query = features[sampler[0].support.ravel()], features[sampler[0].query.ravel()]
        episode = (support, torch.arange(way).repeat_interleave(shot), query)

        def ours(sampler: fewshot.EpisodeSampler = sampler, count: int = count) -> None:
            evaluator.run(sampler, count)

        def plain(episode: tuple = episode) -> None:
            """TRX with every tuple built; the others, encoding each episode's clips anew."""
            textbook_trx(head, *episode) if isinstance(head, fewshot.TRX) else head(*episode)

        together, baseline = fastest(ours, plain, rounds=3 if way == 5 else 1)
        each, share = together / count, operations(ours) / together / peak
        yield [
            name,
            f"{way}, {shot}",
            f"{1e3 * each:.2f}",
            f"{1e3 * baseline:.1f}",
            f"{baseline / each:.1f}x",
            f"{share:.0%}",
        ]


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    best = matmul_peak(torch.float32)
    header = ["head", "way, shot", "ms an episode", "baseline, ms", "ratio", f"of {best / 1e9:.0f} GFLOP/s"]
    print_table(header, (row for name in HEADS for row in rows(name, best)))
