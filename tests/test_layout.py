"""The repository's own rules."""

import ast
import graphlib
import re
import tomllib
from pathlib import Path

import pytest

import runner
from runner.pipeline.scaffold import init_project

ROOT = Path(__file__).parents[1]
LIBRARIES = ["vidsample", "motionexcite", "fewshot", "lite3d"]
RUNNER = ROOT / "packages/runner/src/runner"
# Each part of `runner` may import those before it in its own list, and the shared ones.
SHARED = ["files", "params", "annotations", "datasets", "models"]
RECORDINGS = ["summaries", "prediction", "review"]
STUDIES = ["training", "evaluation", "report", "pipeline"]
FOLDERS = {
    "motionexcite": {"backbones", "descriptors", "following", "kernels", "modules", "streams"},
    "fewshot": {"episodes", "events", "heads", "repetitions", "support"},
}
OUTSIDE_FOLDERS = {"motionexcite": set(), "fewshot": {"estimator", "features", "linalg", "names"}}


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def imports(place):
    """What a file, or the files below a folder, import anywhere. `from a import b` gives a and a.b."""
    files = place.rglob("*.py") if place.is_dir() else [place]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))]
    froms = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    named = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return named | {node.module for node in froms} | {f"{n.module}.{a.name}" for n in froms for a in n.names}


def folders(package):
    return {file.parent.name for file in package.glob("*/__init__.py")}


def test_the_bundle_needs_what_its_packages_need():
    packages, bundle = [project(folder) for folder in ROOT.glob("packages/*")], project(ROOT)
    needed = {
        line for package in packages for line in package["dependencies"] if not line.startswith("fewmotion")
    }
    needed |= set(project(ROOT / "packages/motionexcite")["optional-dependencies"]["all"])
    assert set(bundle["dependencies"]) == needed
    assert {package["version"] for package in packages} == {bundle["version"]} == {runner.__version__}
    assert (
        project(ROOT / "packages/runner")["optional-dependencies"]["onnx"]
        == bundle["optional-dependencies"]["onnx"]
    )


@pytest.mark.parametrize("library", LIBRARIES)
def test_libraries_stand_alone(library):
    used = {name.partition(".")[0] for name in imports(ROOT / "packages" / library / "src")}
    assert used & {*LIBRARIES, "runner"} == {library}


@pytest.mark.parametrize("part", [*SHARED, *RECORDINGS, *STUDIES])
def test_the_runners_imports_point_one_way_and_its_two_products_stay_apart(part):
    order = SHARED + (RECORDINGS if part in RECORDINGS else STUDIES)
    used = {name.split(".")[1] for name in imports(RUNNER / part) if name.startswith("runner.")}
    assert used & folders(RUNNER) <= set(order[: order.index(part) + 1])


def test_every_part_of_the_runner_has_its_place():
    assert folders(RUNNER) == {*SHARED, *RECORDINGS, *STUDIES, "cli"}


def test_only_studies_use_dvc():
    used = {name for part in (*SHARED, *RECORDINGS) for name in imports(RUNNER / part)}
    assert not {name for name in used if name.startswith("dvc")}


@pytest.mark.parametrize("library", FOLDERS)
def test_a_librarys_folders_show_its_parts(library):
    package = ROOT / "packages" / library / "src" / library
    assert folders(package) == FOLDERS[library]
    assert {file.stem for file in package.glob("*.py")} <= {"__init__", *OUTSIDE_FOLDERS[library]}


def test_vidsamples_imports_make_no_circle():
    files = (ROOT / "packages/vidsample/src/vidsample").glob("*.py")
    graph = {f"vidsample.{file.stem}": imports(file) for file in files}
    assert list(graphlib.TopologicalSorter(graph).static_order())


def test_a_backbones_kind_is_read_from_its_name_in_one_place():
    check = re.compile(r"is_resnet|startswith\(\(?.(hf|timm)/|.:. in \S*backbone|backbone [=!]= ")
    files = [file for file in RUNNER.rglob("*.py") if check.search(file.read_text(encoding="utf-8"))]
    assert files == [RUNNER / "params/backbones.py"]


@pytest.mark.parametrize("name", ["dvc.yaml", ".dvc/config", ".dvcignore"])
@pytest.mark.git
def test_the_checkout_runs_the_pipeline_that_init_writes(here, name):
    init_project(here)
    assert (here / name).read_text() == (ROOT / name).read_text()
