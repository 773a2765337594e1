"""`runner eval` of HME-Net on ucf30's test classes, from the files with a cold cache, on all cores.

The baselines are timed on a few episodes, and scaled to the command's: 10,000 under each protocol.
"""

import json
import os
import tempfile
from pathlib import Path

from measuring import data_folder, fastest, print_table, run

# isort: split
import numpy as np
import torch
import torchvision

from fewshot_oracle import textbook_trx
from runner.datasets.reading import read_input
from runner.models.checkpoint import Checkpoint
from runner.models.networks import FewShotNet
from runner.models.pixels import to_input
from runner.models.record import Record
from runner.params import FewShotModel


def main(data: Path, scratch: Path) -> None:
    os.environ["FEWMOTION_CACHE"] = str(scratch / "cache")
    model = FewShotModel()
    net = FewShotNet(model).eval()
    Checkpoint(Record(name="hme", model=model, input=model.input), net).save(scratch / "hme")
    dataset = ("--videos", data / "ucf30", "--splits", data / "splits/ucf30")
    ours = run(
        "runner", "eval", *dataset, "--model", scratch / "hme", "--shot", 5, "--episodes", 10_000, "--json"
    )
    result = json.loads(ours.output)
    episodes, clips = sum(score["episodes"] for score in result["results"]), result["data"]["clips"]

    resnet, files = torchvision.models.resnet50().eval(), sorted(data.glob("ucf30/*/*"))[::40][:30]
    resnet.fc = torch.nn.Identity()
    features, labels = torch.rand(30, 8, 2048), torch.arange(5).repeat_interleave(5)

    def embed_episode() -> None:
        for row, file in enumerate(files):
            frames = torch.from_numpy(np.stack([read_input(file, model.input)]))
            features[row] = resnet(to_input(frames, model.input)[0].contiguous())

    with torch.no_grad():
        (embedding,) = fastest(embed_episode, rounds=2)
        (head,) = fastest(lambda: textbook_trx(net.head, features[:25], labels, features[25:]), rounds=5)
    baselines = {
        "textbook: 30 clips an episode in float32, every tuple": episodes * (embedding + head),
        "textbook, with its features cached": clips * embedding / len(files) + episodes * head,
    }
    print_table(
        [f"{episodes:,} 5-way 5-shot episodes of {clips} clips", "seconds", "ratio", "GB"],
        [
            ["`runner eval`", f"{ours.seconds:.0f}", "", f"{ours.gigabytes:.1f}"],
            *([name, f"{time:,.0f}", f"{time / ours.seconds:,.0f}x", ""] for name, time in baselines.items()),
        ],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(data_folder(), Path(folder))
