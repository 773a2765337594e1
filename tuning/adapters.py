"""Chooses the adapters recipe's settings, on the validation classes of grid-words. No test class is scored.

    python tuning/adapters.py DATA WORK [NAME ...]

Each NAME is one of the models in adapters.yaml beside this script; by default, all of them. It is trained in
the folder WORK, and prints its validation accuracies at the start and as it goes. A finished model is not
trained again, and an interrupted one resumes. `--quick` trains tiny random networks on generated clips.
"""

import argparse
import os
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML

from runner.allocator import tune_allocator
from runner.datasets.demo import write_demo
from runner.datasets.loading import load_dataset
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import split_classes
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint
from runner.params import Params, parse
from runner.progress import silenced
from runner.training.run import train_model

TRIALS = Path(__file__).absolute().with_suffix(".yaml")


def run(settings: dict, names: list[str]) -> None:
    params = parse(Params, settings, TRIALS.name)
    split, machine = (
        split_classes(load_dataset(params.data), params.fewshot.train.way),
        Machine.choose(params.hardware),
    )
    for name in names or params.models:
        model, folder, started = params.models[name], Path("trials", name), time.process_time()
        if not folder.exists():
            store = FrameStore.under(Path("work/frames"), model.input, params.data.decoder)
            with silenced():
                train_model(name, model, split, store, machine, folder)
        curve = Checkpoint.load(folder).record.training["curve"]
        accuracies = " ".join(f"{point['accuracy']:.1f}" for point in curve)
        print(f"{name}: {accuracies} ({time.process_time() - started:.0f} CPU s)", flush=True)


def in_small(settings: dict) -> dict:
    write_demo(Path("demo"), clips=4)
    shared = settings["fewshot"]
    shared["input"] = {"frames": 4, "size": 28, "crop": 28}
    shared["network"]["weights"] = None
    shared["train"] |= {"episodes": 2, "way": 2, "validation_episodes": 4}
    return settings | {"data": {"videos": "demo"}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=lambda name: Path(name).absolute())
    parser.add_argument("work", nargs="?", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--quick", action="store_true")
    given, trials = parser.parse_args(), YAML(typ="safe").load(TRIALS)
    tune_allocator()
    if given.quick:
        with TemporaryDirectory() as scratch, chdir(scratch):
            run(in_small(trials), list(trials["models"])[-1:])
    else:
        given.work.mkdir(parents=True, exist_ok=True)
        os.chdir(given.work)
        data = {"videos": str(given.data / "grid-words"), "splits": str(given.data / "splits/grid-words")}
        run(trials | {"data": data}, given.names)
