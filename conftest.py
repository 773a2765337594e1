"""Fixtures for the runner's tests and the whole project's. Nothing here is imported until one is used."""

import os
import shutil
import sys

import pytest

# The tests' tensors are tiny, and on a busy machine threads would spend minutes waiting for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_runtest_setup(item):
    if os.name == "nt":
        if item.get_closest_marker("git") and not shutil.which("git"):
            pytest.skip("it needs Git, which isn't installed under Wine")
        if item.get_closest_marker("dask") and "WINEPREFIX" in os.environ:
            pytest.skip("Dask waits for ever for Windows' coarse clock, which Wine doesn't imitate")
        if item.get_closest_marker("symlinks"):
            pytest.skip("Windows makes symbolic links only in developer mode")
        if marker := item.get_closest_marker("posix"):
            pytest.skip(*marker.args)


@pytest.fixture(autouse=True)
def seeded():
    """Random weights are the same in each run, whichever tests came before."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture(scope="session")
def demo_videos(tmp_path_factory):
    """The demo's 27 classes in train, val and test folders, with 4 clips each. Tests must not change it."""
    from runner.datasets.demo import write_demo

    write_demo(folder := tmp_path_factory.mktemp("shared") / "demo", clips=4)
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder and an empty cache. Notes go to standard error, as they do outside pytest."""
    from runner.progress import log_to_standard_error

    log_to_standard_error()
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("FEWMOTION_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return folder


@pytest.fixture
def videos(here, demo_videos):
    """Three class folders of four clips, which a test may change."""
    for label in ("left", "right", "still"):
        shutil.copytree(next(demo_videos.glob(f"*/{label}")), here / "videos" / label)
    return here / "videos"


@pytest.fixture
def cli(here, monkeypatch, capsys):
    """Runs `runner` in this process, expects an exit status, and gives what it printed."""
    from runner.cli import main

    def call(*arguments, status=0):
        monkeypatch.setattr("sys.argv", ["runner", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.out + printed.err
        return printed

    return call


@pytest.fixture
def small_default(monkeypatch):
    """The built-in models with small networks of random weights, so that nothing is downloaded."""
    import torch

    import motionexcite
    from motionexcite.streams.presets import STREAMS
    from runner.models.names import BASELINE, BUILT_IN

    tiny = {"name": "timm/test_vit", "weights": None, "size": 64, "motion_frames": 4}
    for name in motionexcite.PRESETS:
        monkeypatch.setitem(motionexcite.PRESETS, name, [tiny])
        monkeypatch.setitem(STREAMS, name, STREAMS["motion"])
        monkeypatch.setitem(BUILT_IN, name, BUILT_IN["fast"])
    network = BUILT_IN[BASELINE]["network"] | {"backbone": "resnet18", "weights": None}
    monkeypatch.setitem(BUILT_IN, BASELINE, {"network": network, "input": {"size": 64, "crop": 64}})
    torch.manual_seed(0)
