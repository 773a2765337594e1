"""A clip through each built-in model on one thread, against the plain libraries.

Also the operator calls that a GPU would wait for, the memory that `best` takes, and reading the cache back.
`--quick` takes a tiny random network in place of the real ones.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from measuring import print_table, run

# isort: split
import timm
import torch
import torchvision
import transformers

import motionexcite
from motionexcite import has_int8
from motionexcite.backbones.presets import VJEPA2
from runner.datasets.clips import Clip
from runner.machine import Machine
from runner.models.catalog import open_model
from runner.models.embedding import Embedder
from runner.models.names import BASELINE
from runner.params import Hardware

# It runs in a process of its own, and prints seconds a clip, and the peak of memory.
ONE_CLIP = """
from runner.allocator import tune_allocator; tune_allocator()
import json, resource, sys, time, numpy, torch
from runner.machine import Machine
from runner.models.catalog import open_model
from runner.models.embedding import Embedder
from runner.params import Hardware
torch.set_num_threads(1)
seconds = {}
for name in sys.argv[2:]:
    embedder = Embedder(open_model(name), Machine.choose(Hardware(device="cpu")))
    shapes = [(one.count, one.size) for one in embedder.encoder.inputs]
    random = numpy.random.default_rng(0).integers
    frames = [random(256, size=(1, count, size, size, 3), dtype="uint8") for count, size in shapes]
    for _ in range(int(sys.argv[1])):
        start = time.process_time()
        embedder.encoder(*frames)
        seconds[name] = min(seconds.get(name, 1e9), time.process_time() - start)
unit = 1e9 if sys.platform == "darwin" else 1e6
print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit]))
"""


def cpu_seconds(work: Callable[[], object], rounds: int = 2) -> float:
    """The least of some rounds, in this process's own time."""
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def in_a_new_process(rounds: int, *models: str) -> tuple[dict[str, float], float]:
    return json.loads(run(sys.executable, "-c", ONE_CLIP, rounds, *models).output)


def clip_for(backbone: motionexcite.Backbone) -> list[torch.Tensor]:
    """Noise takes as long as a real clip: no step depends on what the frames show."""
    return [torch.randint(256, (1, one.count, one.size, one.size, 3)).byte() for one in backbone.inputs]


def against_plain(
    name: str, backbone: motionexcite.Backbone, plain: Callable[[], object], precision: str
) -> list[str]:
    clip, fast = clip_for(backbone), backbone.for_inference("cpu", precision)
    ours, theirs = cpu_seconds(lambda: fast(*clip)), cpu_seconds(plain)
    return [name, precision, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"]


def image_models(machine: Machine) -> Iterator[list[str]]:
    """The plain model sees as many frames, in the same precision, and is spared the flow and descriptors."""
    dinov2 = timm.create_model("vit_small_patch14_dinov2", img_size=224)
    for name, plain, count in ((BASELINE, torchvision.models.resnet50(), 8), ("fast", dinov2, 4)):
        frames = torch.rand(count, 3, 224, 224, dtype=machine.dtype)
        plain.eval().to(machine.dtype)
        yield against_plain(name, open_model(name).backbone(), lambda: plain(frames), machine.precision)  # noqa: B023


def video_model(backbone: motionexcite.Backbone, machine: Machine) -> Iterator[list[str]]:
    """Plain `transformers` skips the predictor too. For int8, its time is that in float32."""
    folder, clip = motionexcite.find_weights(VJEPA2).parent, clip_for(backbone)
    plain = transformers.VJEPA2ForVideoClassification.from_pretrained(
        folder, crop_size=backbone.inputs[0].size
    )
    name, pixels = "V-JEPA 2, 16 x 128 x 128", motionexcite.normalize(clip[0])
    theirs = cpu_seconds(lambda: plain(pixels), rounds=1)
    for precision in ("float32", "int8")[: 1 + has_int8("cpu")]:
        fast = backbone.for_inference("cpu", precision)
        ours = cpu_seconds(lambda: fast(*clip))  # noqa: B023
        yield [name, precision, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"]
    if machine.dtype == torch.bfloat16:
        plain.bfloat16()
        yield against_plain(name, backbone, lambda: plain(pixels), "bfloat16")


def operator_calls(backbone: motionexcite.Backbone, batch: int) -> float:
    """For each clip, views included. The meta device takes a GPU's path, but computes nothing."""
    clips = [clip.to("meta").expand(batch, -1, -1, -1, -1) for clip in clip_for(backbone)]
    fast = backbone.for_inference("meta", "bfloat16")
    with patch("torch.autocast", lambda *_, **__: nullcontext()):  # which that device lacks
        fast(*clips)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            fast(*clips)
    return sum(event.cpu_parent is None for event in profile.events()) / batch


def cached_windows(count: int, machine: Machine) -> float:
    """Seconds to open `default` and read back an hour's windows, whose made-up features have its sizes."""
    sizes = {"scene": 768, "parts": 4608, "flow": 672, "direction": 672} | dict.fromkeys(
        ("pool", "tokens", "change"), 1024
    )
    video = Clip(Path("hour.mp4"), "hour.mp4", "", digest="0" * 24)
    windows = [replace(video, start=float(second), end=second + 3.0) for second in range(count)]
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, FEWMOTION_CACHE=folder):
        filler = Embedder(open_model(), machine)
        features = {name: torch.rand(1, size).numpy() for name, size in sizes.items()}
        for window in windows:
            filler._cache.write_arrays(window.key, features)
        return cpu_seconds(lambda: Embedder(open_model(), machine).embed(windows))


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    machine, models = Machine.choose(Hardware(device="cpu")), (BASELINE, "fast", "default")
    if "--quick" in sys.argv:
        tiny = motionexcite.load_backbone("timm/test_vit", weights=None, size=32)
        row = against_plain("tiny", tiny, lambda: tiny(*clip_for(tiny)), "float32")
        print(*row, operator_calls(tiny, 2), cached_windows(20, machine))
        return
    ours, _ = in_a_new_process(2, *models)
    best, gigabytes = in_a_new_process(1, "best")
    print_table(["model", "s a clip"], ([name, f"{own:.2f}"] for name, own in (ours | best).items()))
    default = motionexcite.load_backbone("default")
    rows = [*image_models(machine), *video_model(default.parts[-1], machine)]
    print_table(["backbone", "precision", "s a clip", "plain library", "ratio"], rows)
    print_table(
        ["measure", "value"],
        [
            ["operator calls a clip, `default`, batches of 32", f"{operator_calls(default, 32):.0f}"],
            ["peak memory of `best`, with its mapped files", f"{gigabytes:.1f} GB"],
            ["3,600 cached windows read back", f"{cached_windows(3600, machine):.2f} s"],
        ],
    )


if __name__ == "__main__":
    main()
