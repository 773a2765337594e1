"""Where a project keeps things, relative to params.yaml. dvc.yaml names the same paths."""

from pathlib import Path

from runner.params import FewShotModel, Model, Pretrain, SupervisedModel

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


def trains(model: Model | Pretrain) -> bool:
    """A few-shot model of no episodes is used as it starts."""
    return not isinstance(model, FewShotModel) or model.train.episodes > 0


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
