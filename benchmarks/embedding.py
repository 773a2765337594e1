"""A clip through each built-in model, against eager float32 torchvision or timm, on one thread."""

from measuring import data_folder, fastest, matmul_peak, operations, print_table

# isort: split
import timm
import torch
import torchvision

from runner.datasets.reading import read_input
from runner.machine import Machine
from runner.models.catalog import BASELINE, BUILT_IN, open_model
from runner.models.embedding import Embedder
from runner.params import Hardware


def row(name: str, machine: Machine, peak: float) -> list[object]:
    """The baseline is the bare image model, on as many frames, without preprocessing or descriptors."""
    embedder = Embedder(open_model(name), machine)
    network = embedder.record.model.network
    clip = read_input(min(data_folder().glob("originals/ucf101/*/*.avi")), embedder.record.input)[None]
    if name == BASELINE:
        plain = torchvision.models.resnet50().eval()
    else:
        plain = timm.create_model(network.backbone.removeprefix("timm/"), img_size=224).eval()
    frames = torch.rand(network.backbone_options.get("motion_frames", 8), 3, 224, 224)
    ours, baseline = fastest(
        lambda: embedder.encoder(clip), lambda: plain(frames), rounds=4 if name == BASELINE else 2
    )
    share = operations(lambda: embedder.encoder(clip)) / ours / peak
    return [name, f"{ours:.2f}", f"{baseline:.2f}", f"{baseline / ours:.1f}x", f"{share:.0%}"]


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    cpu = Machine.choose(Hardware(device="cpu"))
    best = matmul_peak(cpu.dtype)
    header = ["model", f"s a clip, {cpu.precision}", "baseline, s", "ratio", f"of {best / 1e9:.0f} GFLOP/s"]
    print_table(header, (row(name, cpu, best) for name in BUILT_IN))
