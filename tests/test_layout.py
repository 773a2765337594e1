"""The repository's own rules."""

import ast
import tomllib
from pathlib import Path

import pytest

import runner
from runner.pipeline.scaffold import init_project

ROOT = Path(__file__).parents[1]
LIBRARIES = ["vidsample", "motionexcite", "fewshot", "lite3d"]
LAYERS = [
    *("params", "annotations", "datasets", "models", "training", "evaluation"),
    *("prediction", "review", "report", "pipeline", "cli"),
]


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def imports(folder):
    nodes = [node for file in folder.rglob("*.py") for node in ast.walk(ast.parse(file.read_text()))]
    named = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return named | {node.module for node in nodes if isinstance(node, ast.ImportFrom)}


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


@pytest.mark.parametrize("layer", LAYERS)
def test_the_runners_imports_point_one_way(layer):
    used = {
        name.split(".")[1]
        for name in imports(ROOT / "packages/runner/src/runner" / layer)
        if "runner." in name
    }
    assert not used & set(LAYERS[LAYERS.index(layer) + 1 :])


@pytest.mark.parametrize("name", ["dvc.yaml", ".dvc/config", ".dvcignore"])
def test_the_checkout_runs_the_pipeline_that_init_writes(here, name):
    init_project(here)
    assert (here / name).read_text() == (ROOT / name).read_text()
