"""Installs outside the checkout, in new environments. `nox -s install` runs it; it needs a package index,
and Hugging Face for the weights of `fast`.

The git URL is the checkout's last commit. One environment grows step by step, so torch is installed once.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import venv
from pathlib import Path

import httpx
import pytest

from documented import ROOT, blocks, lay_out_examples
from tiny_project import write_params

pytestmark = pytest.mark.install

URL = f"git+{ROOT.as_uri()}"
# By growing needs: each library, and what must not have come with it.
ALONE = {"lite3d": "numpy", "fewshot": "torchvision", "motionexcite": "av"}


class Environment:
    def __init__(self, folder):
        venv.create(folder, with_pip=True)
        path = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])
        self._variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
            "PATH": path
        }

    def run(self, *command):
        done = subprocess.run(command, env=self._variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self, *command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, env=self._variables, text=True, **pipes)

    def install(self, requirement):
        self.run("pip", "install", "--constraint", ROOT / "constraints.txt", requirement)

    def check_library(self, name, unwanted):
        self.install(f"{URL}#subdirectory=packages/{name}")
        installed = {
            package["name"].lower() for package in json.loads(self.run("pip", "list", "--format=json"))
        }
        assert {one for one in installed if one.startswith("fewmotion")} == {f"fewmotion-{name}"}
        assert not installed & {unwanted, "dvc", "matplotlib"}
        assert self.run("python", "-c", blocks(f"packages/{name}/README.md", "python")[0])
        self.run("pip", "uninstall", "--yes", f"fewmotion-{name}")


def check_recordings(environment):
    """The README's first job, the offline page, and the app with its scripts."""
    for command in blocks("README.md", "sh")[0].splitlines():
        printed = environment.run(*shlex.split(command, comments=True))
    assert re.search(r"overall +\S+ +100.0 +100.0 +100.0 +12 +12", printed)
    environment.run("runner", "review", "found.csv")
    assert "page/player.js" in Path("review/index.html").read_text()
    with environment.start("runner", "annotate", "try", "--project", "study", "--no-browser") as server:
        try:
            address = next(filter(None, (re.search(r"http://\S+", line) for line in server.stdout)))[0]
            page = httpx.get(address, follow_redirects=True, trust_env=False)
            assert (page.status_code, "page/player.js" in page.text) == (200, True)
        finally:
            server.terminate()


@pytest.fixture
def examples(videos):
    lay_out_examples(videos)


def test_vidsample_installs_without_torch(tmp_path, examples):
    Environment(tmp_path / "env").check_library("vidsample", "torch")


def test_each_torch_library_alone_then_the_bundle(tmp_path, examples, demo_videos, monkeypatch):
    environment, own = Environment(tmp_path / "env"), Path.cwd()
    for name, unwanted in ALONE.items():
        environment.check_library(name, unwanted)

    subprocess.run([sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    for name, requirement in {"wheel": next(tmp_path.glob("fewmotion-*.whl")), "git": URL}.items():
        environment.install(requirement)
        environment.run("runner", "init", tmp_path / name, "--recipe", "ucf101")
        monkeypatch.chdir(tmp_path / name)
        write_params(demo_videos, fewshot={"network": {"backbone": "resnet18", "weights": None}})
        environment.run("dvc", "repro")
        assert "Few-shot accuracy" in Path("report/index.html").read_text()
        command = (
            "runner",
            "predict",
            "--support",
            own / "support",
            "--model",
            "hme",
            own / "clip.mp4",
            "--json",
        )
        (row,) = json.loads(environment.run(*command))
        assert row["nearest"][0]["video"] == "right/00.mp4"
        check_recordings(environment)
        environment.run("pip", "uninstall", "--yes", "fewmotion")
