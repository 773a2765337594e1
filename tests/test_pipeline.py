"""`dvc repro` in a new project, as users run it."""

import json
import re
import sys
from pathlib import Path

from runner.files.ledger import contents
from runner.pipeline.dvc_records import combined_md5, locked_output, md5
from runner.pipeline.scaffold import init_project
from tiny_project import run, write_params


def repro():
    return re.findall(r"Running stage '(.+)'", run("dvc", "repro").stdout)


def test_only_what_a_change_affects_runs_again(here, demo_videos):
    init_project(here)
    Path("data").mkdir()
    (videos := Path("data/clips")).symlink_to(demo_videos)
    models = {"hme": {}, "lite": {"task": "supervised", "classes": 2, "train": {"epochs": 1}}}
    write_params(videos, models=models)
    assert len(repro()) == 8
    assert list(json.loads(Path("metrics.json").read_text())) == ["hme", "lite"]
    for output in map(Path, ("pretrained", "models/hme", "report")):  # .dvcignore hides none of our own files
        assert combined_md5(output, {f: md5(f) for f in contents(output)}) == locked_output(output)["md5"]
    assert repro() == ["plan"]

    write_params(videos, models=models, evaluate={"episodes": 30}, hardware={"workers": 1})
    assert repro() == ["plan", "evaluate@hme", "report"]

    run("git", "add", "dvc.lock", "metrics.json", "plots")
    experiment = run("dvc", "exp", "run", "--temp").stdout
    assert re.findall(r"Running stage '(.+)'", experiment) == ["plan", "preprocess"]

    (notes := Path("models/hme/notes.txt")).write_text("mine")
    assert str(notes) in run("dvc", "repro", "--single-item", "train@hme", status=255).stderr
    notes.rename(notes := Path("report/notes.txt"))
    assert str(notes) in run("dvc", "exp", "run", status=255).stderr
    notes.unlink()

    page = Path("report/index.html").read_bytes()
    write_params(videos, models=models, fewshot={"train": {"shot": 9}})
    failed = run("dvc", "repro", status=255)
    assert "9-shot episodes need 10 clips" in failed.stderr
    assert "Traceback" not in failed.stderr
    assert Path("report/index.html").read_bytes() == page
    assert Path("models/hme/model.json").exists()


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
