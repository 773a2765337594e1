"""Where a project keeps things, relative to params.yaml. dvc.yaml names the same paths."""

from pathlib import Path

from runner.params import Model, Params, Pretrain, SupervisedModel
from runner.params.schema import trains as trains

MODELS = Path("models")
PRETRAINED = Path("pretrained")
RESULTS = Path("results")
RESULT, TSNE_MAP, GRADCAM = "result.json", "tsne.json", "gradcam.png"  # in results/NAME
REPORT = Path("report")
PLOTS = Path("plots")
METRICS = Path("metrics.json")

WORK = Path("work")  # all of it can be rebuilt
PLAN = WORK / "plan"
FRAMES = WORK / "frames"
VETTED = WORK / "vetted"
SKIPPED = WORK / "skipped.json"
ACTIVATIONS = WORK / "activations"
RESUME = WORK / "resume"
LIVE = WORK / "live"  # DVCLive's curves, in a folder for each model and seed


def seed_folders(root: Path, name: str, params: Params) -> dict[int, Path]:
    """The folder of each seed of a model, under MODELS or RESULTS: NAME for the first, then NAME/seed-N."""
    first, *others = params.seeds_of(name)
    return {first: root / name} | {seed: root / name / f"seed-{seed}" for seed in others}


def training_code(model: Model | Pretrain) -> list[str]:
    """The modules whose change makes a trained model out of date."""
    shared = [
        "runner.training",
        "runner.models.networks",
        "runner.models.pixels",
        "runner.models.image_backbone",
        "runner.datasets.prepared",
    ]
    if isinstance(model, SupervisedModel):
        return [*shared, "lite3d"]
    named = (model.network.backbone, getattr(model.network, "head", ""))
    return [*shared, "motionexcite", "fewshot", *(path.partition(":")[0] for path in named if ":" in path)]
