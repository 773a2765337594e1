"""`runner eval` of HME-Net's head on ucf30's test classes, against the last release, on all cores.

The whole command is timed, start-up included, with the clips' features cached, as they are after a first run.
The checkpoint is the last release's: ResNet-50 with random weights, on small frames so that the first run is
short. The last release scores episodes one by one, so it is timed on two small counts, and extrapolated.
"""

import json
import os
import tempfile
from pathlib import Path

from measuring import Run, data_folder, print_table, run

EPISODES, FEW = 10_000, 400

MODEL = """
from pathlib import Path
from runner.models.checkpoint import Checkpoint
from runner.models.networks import FewShotNet
from runner.models.record import Record
from runner.params import FewShotModel
model = FewShotModel(input={"size": 32, "crop": 32}, network={"weights": None})
Checkpoint(Record(name="hme", model=model, input=model.input), FewShotNet(model).eval()).save(Path("hme"))
"""


def main(data: Path, scratch: Path, release: str) -> None:
    def evaluate(episodes: int, *command: str) -> Run:
        os.environ["FEWMOTION_CACHE"] = str(scratch / f"cache{len(command)}")
        dataset = ("--videos", data / "ucf30", "--splits", data / "splits/ucf30")
        return run(
            *command,
            "eval",
            *dataset,
            "--model",
            "hme",
            "--shot",
            5,
            "--episodes",
            episodes,
            "--json",
            cwd=scratch,
        )

    run(release, "-c", MODEL, cwd=scratch)
    _, start, few = (evaluate(episodes, release, "-m", "runner") for episodes in (1, 1, 1 + FEW))
    _, ours = (evaluate(episodes, "runner") for episodes in (1, EPISODES))
    before = start.seconds + (few.seconds - start.seconds) * EPISODES / FEW
    result = json.loads(ours.output)
    episodes = sum(score["episodes"] for score in result["results"])
    print_table(
        [f"{episodes:,} 5-way 5-shot episodes of {result['data']['clips']} clips", "seconds", "ratio", "GB"],
        [
            ["`runner eval`", f"{ours.seconds:.0f}", "", f"{ours.gigabytes:.1f}"],
            ["the last release", f"{before:.0f}", f"{before / ours.seconds:.1f}x", f"{few.gigabytes:.1f}"],
        ],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(data_folder(), Path(folder), os.environ["FEWMOTION_RELEASE"])
