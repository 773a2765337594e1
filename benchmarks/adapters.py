"""A training step of the adapters recipe, with its frozen prefix cached and without, on one thread.

Both take the same episodes of generated clips through the project's own loader, optimiser and precision.
The weights are random, which costs the same. `--quick` takes smaller frames and episodes.
"""

import sys
import time
from contextlib import chdir
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import print_table

# isort: split
import torch
from ruamel.yaml import YAML

from runner.datasets.demo import write_demo
from runner.datasets.loading import load_dataset
from runner.datasets.prepared import FrameStore
from runner.datasets.splits import Split, split_classes
from runner.machine import Machine
from runner.models.networks import FewShotNet
from runner.params import FewShotModel, Hardware, Params, parse
from runner.training.episodic import EpisodicTask
from runner.training.loading import load_samples
from runner.training.loop import Trainer

STEPS = 3


def timed(model: FewShotModel, split: Split, store: FrameStore) -> tuple[float, float]:
    """The CPU seconds to fill the cache, and those of the fastest step."""
    machine, net = Machine.choose(Hardware(device="cpu", workers=0)), FewShotNet(model)
    started = time.process_time()
    task = EpisodicTask(net, split, store, model.train, machine)
    filling, steps = time.process_time() - started, []
    trainer, samples = (
        Trainer(task, model.train, machine),
        load_samples(task.samples, range(STEPS), range(1), machine),
    )
    for step in range(STEPS):
        started = time.process_time()
        trainer.step(step, samples)
        steps.append(time.process_time() - started)
    return filling, min(steps)


def main() -> None:
    torch.set_num_threads(1)
    recipe = YAML(typ="safe").load(
        resources.files("runner.pipeline").joinpath("recipes/adapters.yaml").read_bytes()
    )
    recipe["fewshot"]["network"]["weights"] = None
    if "--quick" in sys.argv:
        recipe["fewshot"]["input"] = {"frames": 2, "size": 28, "crop": 28}
    write_demo(Path("demo"), clips=4)
    params = parse(Params, recipe | {"data": {"videos": "demo"}}, "the recipe")
    model = params.models["adapters"]
    split = split_classes(load_dataset(params.data), 2)
    store = FrameStore.under(Path("frames"), model.input, "pyav")
    store.require([*split.train, *split.val])
    way = min(model.train.way, len({clip.label for clip in split.val}))

    def with_views(views: int | None) -> FewShotModel:
        return model.model_copy(
            update={"train": model.train.model_copy(update={"cached_views": views, "way": way})}
        )

    (_, plain), (filling, cached) = (timed(with_views(views), split, store) for views in (None, 1))
    each = filling / (len(split.train) + len(split.val))
    print_table(
        ["s a step", "with the cached prefix", "ratio", "s to cache a view of a clip"],
        [[f"{plain:.2f}", f"{cached:.2f}", f"{plain / cached:.1f}x", f"{each:.3f}"]],
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        main()
