"""`runner eval` of HME-Net's head on ucf30's test classes, on all cores.

    python benchmarks/episodes.py DATA

The whole command is timed, start-up included, with the clips' features cached, as they are after a first run.
The checkpoint is ResNet-50 with random weights, on small frames so that the first run is short.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from measuring import data_folder, print_table, run
from runner.datasets.demo import write_demo
from runner.models.checkpoint import Checkpoint
from runner.models.networks import FewShotNet
from runner.models.record import ModelRecord
from runner.params import FewShotModel

QUICK = "--quick" in sys.argv
EPISODES, SHOT = (10, 1) if QUICK else (10_000, 5)


def main(scratch: Path) -> None:
    os.environ["FEWMOTION_CACHE"] = str(scratch / "cache")
    if QUICK:
        write_demo(scratch / "demo", clips=2)
        dataset = ["--videos", scratch / "demo"]
    else:
        dataset = ["--videos", data_folder() / "ucf30", "--splits", data_folder() / "splits/ucf30"]
    network = {"weights": None} | ({"backbone": "resnet18", "head_options": {"width": 8}} if QUICK else {})
    model = FewShotModel(input={"size": 32, "crop": 32}, network=network)
    Checkpoint(ModelRecord(name="hme", model=model, input=model.input), FewShotNet(model).eval()).save(
        scratch / "hme"
    )
    command = ["runner", "eval", *dataset, "--model", "hme", "--shot", SHOT, "--json", "--episodes"]
    if not QUICK:
        run(*command, 1, cwd=scratch)
    timed = run(*command, EPISODES, cwd=scratch)
    result = json.loads(timed.output)
    episodes = sum(score["episodes"] for score in result["results"])
    print_table(
        [f"{episodes:,} 5-way {SHOT}-shot episodes of {result['data']['clips']} clips", "seconds", "GB"],
        [["`runner eval`", f"{timed.seconds:.0f}", f"{timed.gigabytes:.1f}"]],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
