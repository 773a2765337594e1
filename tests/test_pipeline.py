"""`dvc repro` in a new project, as users run it."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from runner.pipeline.scaffold import init_project
from tiny_project import copy_few, run, write_params


def dvc(*arguments):
    """The stages that ran, and those of them that trained."""
    done = run("dvc", *arguments)
    return re.findall(r"Running stage '(.+)'", done.stdout), re.findall(r"Saved models.(.+)", done.stderr)


@pytest.mark.git
def test_only_what_a_change_affects_runs_again_and_no_file_of_a_users_is_lost(here, demo_videos, monkeypatch):
    init_project(here)
    copy_few(demo_videos, Path("data"))
    write_params("data", seeds=2)
    assert dvc("repro") == (
        ["plan", "preprocess", "pretrain", "train@hme", "evaluate@hme", "report"],
        ["hme"],
    )
    assert list(json.loads(Path("metrics.json").read_text())) == ["hme"]
    (tracked,) = re.findall(r"path: models/hme\n.*?nfiles: (\d+)", Path("dvc.lock").read_text(), re.DOTALL)[
        :1
    ]
    assert int(tracked) == len([file for file in Path("models/hme").rglob("*") if file.is_file()]) == 8

    monkeypatch.chdir(here.parent)
    monkeypatch.chdir(here.rename(here.with_name("renamed")))
    for listed in (".fewmotion-outputs", "work/runs"):  # as in a clone
        shutil.rmtree(listed) if Path(listed).is_dir() else Path(listed).unlink()
    assert dvc("repro") == (["plan"], [])
    assert dvc("repro", "--force", "--single-item", "train@hme") == (["train@hme"], ["hme"])

    run("git", "add", "dvc.lock", "metrics.json", "plots", "results", "report")
    names = [
        "models/hme/notes.txt",
        "models/hme/seed-1/old/model.json",
        "pretrained/r50.pth",
        "results/hme/a.txt",
    ]
    for name in (*names, "report/tables.md"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("mine")
    failed = run("dvc", "exp", "run", status=255).stderr
    assert f"changed since: {Path('report/tables.md')}" in failed
    assert "Traceback" not in failed
    assert {Path(name).read_text() for name in (*names, "report/tables.md")} == {"mine"}

    write_params("data", models={"other": {}})
    run("dvc", "checkout", "--force", "--allow-missing")  # the first step of `dvc exp run`
    assert Path("models/hme/notes.txt").exists()


def test_help_and_errors_in_params_need_no_torch(here):
    Path("params.yaml").write_text("modles: {}")
    for arguments, status in ((["--help"], 0), (["train"], 1), (["eval"], 1)):
        imports = run(sys.executable, "-X", "importtime", "-m", "runner", *arguments, status=status).stderr
        assert not re.search(r"\| +(torch|av|matplotlib)$", imports, re.MULTILINE)
        assert ("unknown key 'modles'" in imports) == bool(status)


def test_episodes_that_cannot_be_filled_are_refused_without_torch(here, demo_videos):
    write_params(demo_videos, fewshot={"train": {"shot": 9}})
    said = run(sys.executable, "-X", "importtime", "-m", "runner", "plan", status=1).stderr
    assert "9-shot episodes need 10 clips" in said
    assert not re.search(r"\| +torch$", said, re.MULTILINE)
