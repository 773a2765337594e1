"""Fixtures for the tests of teaching and timelines."""

import shutil

import pytest

from staged import MONDAY, NEW, TUESDAY, rows_of, stage, write_csv


@pytest.fixture(scope="session")
def staged_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staged")
    for name, marks in {"monday": MONDAY, "tuesday": TUESDAY, "new": NEW, "idle": []}.items():
        stage(folder / f"{name}.mp4", marks, 20)
    write_csv(folder / "teach.csv", [*rows_of("monday.mp4", MONDAY), *rows_of("tuesday.mp4", TUESDAY)])
    return folder


@pytest.fixture
def study(here, staged_once, small_default, monkeypatch):
    """monday.mp4 and tuesday.mp4 with their marks in teach.csv, and new.mp4 and idle.mp4, each of 20 s.

    The tests share one cache of features, which spares most of their time.
    """
    shutil.copytree(staged_once, here, dirs_exist_ok=True)
    monkeypatch.setenv("FEWMOTION_CACHE", str(staged_once.parent / "staged-cache"))
    return here
