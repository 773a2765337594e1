"""Where a project keeps things, relative to params.yaml. dvc.yaml names the same paths."""

from pathlib import Path

from runner.params import Params

MODELS = Path("models")
PRETRAINED = Path("pretrained")
RECORD, WEIGHTS, PROVENANCE = "model.json", "model.safetensors", "provenance.json"  # in models/NAME
CHECKPOINT_FILES = (WEIGHTS, PROVENANCE, RECORD)  # the record is written last, since it marks one as whole
RESULTS = Path("results")
RESULT, TSNE_MAP, GRADCAM = "result.json", "tsne.json", "gradcam.png"  # in results/NAME
TEST_SETS = "test_sets"  # the folder in results/NAME that has a SET.json for each further test set
REPORT = Path("report")
PLOTS = Path("plots")
METRICS = Path("metrics.json")

WORK = Path("work")  # all of it can be rebuilt
PLAN = WORK / "plan"
RUN_LIST = PLAN / "runs.txt"  # NAME/seed-N for each run that trains, a line each, for job arrays
FRAMES = WORK / "frames"
CHECKED_DEVICE = WORK / "checked-device"
SKIPPED = WORK / "skipped.json"
ACTIVATIONS = WORK / "activations"
RESUME = WORK / "resume"
LIVE = WORK / "live"  # DVCLive's curves, in a folder for each model and seed
RUNS = WORK / "runs"  # finished checkpoints, which outlive DVC's deleting of a stage's outputs
REHEARSALS = WORK / "rehearsals"
SCRATCH = (PLAN, FRAMES, CHECKED_DEVICE, SKIPPED, ACTIVATIONS, RESUME, LIVE, RUNS, REHEARSALS)


def seed_folders(root: Path, name: str, params: Params) -> dict[int, Path]:
    """The folder of each seed of a model, under MODELS or RESULTS: NAME for the first, then NAME/seed-N."""
    first, *others = params.seeds_of(name)
    return {first: root / name} | {seed: root / name / f"seed-{seed}" for seed in others}
