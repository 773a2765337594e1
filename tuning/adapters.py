"""Chooses the adapters recipe's settings on the validation classes of grid-words, and tests the choice.

    python tuning/adapters.py DATA WORK [NAME ...]
    python tuning/adapters.py DATA WORK --test

The first form trains the candidates NAME of adapters.yaml beside this script, by default all, and prints
their validation accuracies as they go. The second trains the recipe's models with its seeds, and
only it reads the test classes. Runs are kept in the folder WORK by their settings, so none is trained twice,
and an interrupted one resumes. `--quick` tests tiny random networks on generated clips.
"""

import argparse
import time
from contextlib import chdir
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

import fewshot
from runner.allocator import tune_allocator
from runner.datasets.demo import write_demo
from runner.datasets.loading import load_dataset
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import split_classes
from runner.files import digest
from runner.machine import Machine
from runner.models.checkpoint import Checkpoint
from runner.models.embedding import Embedder
from runner.params import Params, parse
from runner.progress import silenced
from runner.training.run import train_model

CANDIDATES = Path(__file__).absolute().with_suffix(".yaml")
RECIPE = resources.files("runner.pipeline") / "recipes/adapters.yaml"


class Study:
    """The models of one params file, on its videos."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.params = params = parse(Params, settings, "the settings")
        self.split = split_classes(load_dataset(params.data), params.fewshot.train.way)
        self.machine = Machine.choose(params.hardware)

    def trained(self, name: str, seed: int = 0) -> Checkpoint:
        model, started = self.params.models[name], time.process_time()
        model = model.model_copy(update={"train": model.train.model_copy(update={"seed": seed})})
        folder = Path("runs", digest(model.model_dump(mode="json", exclude_defaults=True)))
        if not (folder / "model.safetensors").exists():
            store = FrameStore.under(Path("work/frames"), model.input, self.params.data.decoder)
            with silenced():
                train_model(name, model, self.split, store, self.machine, folder)
        checkpoint = Checkpoint.load(folder)
        curve = " ".join(f"{point['accuracy']:.1f}" for point in checkpoint.record.training.get("curve", []))
        print(f"{name}, seed {seed}: {curve} ({time.process_time() - started:.0f} CPU s)", flush=True)
        return checkpoint

    def tested(self, checkpoint: Checkpoint) -> dict[int, fewshot.Evaluation]:
        """The outcome on the test classes, for each number of shots."""
        wanted, embedded = self.params.evaluate, Embedder(checkpoint, self.machine).embed(self.split.test)
        evaluator, labels = (
            fewshot.Evaluator(checkpoint.head, embedded.features),
            [c.label for c in embedded.clips],
        )
        return {
            shot: evaluator.run(
                fewshot.EpisodeSampler(labels, way=wanted.way, shot=shot, seed=wanted.seed),
                wanted.episodes,
            )
            for shot in wanted.shots
        }

    def test(self) -> None:
        params = self.params
        trained = {
            name: [self.trained(name, seed) for seed in params.seeds_of(name)] for name in params.models
        }
        tested = {name: list(map(self.tested, checkpoints)) for name, checkpoints in trained.items()}
        for shot in params.evaluate.shots:
            runs = {name: [one[shot] for one in seeds] for name, seeds in tested.items()}
            for name, seeds in runs.items():
                line = f"{shot}-shot, {name}: {', '.join(f'{one.accuracy:.1f}' for one in seeds)}"
                if name != "adapters":
                    gain = fewshot.paired_difference(runs["adapters"], seeds)
                    line += f"; adapters gain {gain.mean:+.1f} ({gain.low:.1f} to {gain.high:.1f})"
                print(line)


def in_small(recipe: dict[str, Any]) -> dict[str, Any]:
    write_demo(Path("demo"), clips=2)
    shared, models = recipe["fewshot"], recipe["models"]
    shared["input"] = {"frames": 2, "size": 32, "crop": 32}
    shared["network"] |= {"backbone": "timm/test_vit", "weights": None}
    shared["train"] |= {"episodes": 2, "way": 2, "validation_episodes": 4}
    models["adapters"]["network"]["adapters"][0]["after"] = "block6"
    del models["lora"], models["adapters"]["network"]["lora"]  # peft takes long to import
    return recipe | {"data": {"videos": "demo"}, "seeds": 1, "evaluate": {"shots": [1], "episodes": 20}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=lambda name: Path(name).absolute())
    parser.add_argument("work", nargs="?", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--quick", action="store_true")
    given = parser.parse_args()
    settings = YAML(typ="safe").load((RECIPE if given.test or given.quick else CANDIDATES).read_bytes())
    tune_allocator()
    if given.quick:
        with TemporaryDirectory() as scratch, chdir(scratch):
            Study(in_small(settings)).test()
    elif given.work is None:
        parser.error("give DATA and WORK")
    else:
        given.work.mkdir(parents=True, exist_ok=True)
        data = {"videos": str(given.data / "grid-words"), "splits": str(given.data / "splits/grid-words")}
        with chdir(given.work):
            study = Study(settings | {"data": data})
            if given.test:
                study.test()
            else:
                for name in given.names or study.params.models:
                    study.trained(name)
