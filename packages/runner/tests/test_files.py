"""The guard on outputs, digests of code, the optional cache, and names in a terminal."""

import os
import sys
from pathlib import Path

import pytest

from runner import UserError
from runner.files import (
    atomic_output,
    cache_dir,
    code_digest,
    read_cached,
    refuse_overwriting,
    write_cached,
    write_output,
)
from runner.progress import say
from runner.terminal import printable


@pytest.fixture
def inputs(here):
    for folder in ("videos/run", "elsewhere", "frames"):
        Path(folder).mkdir(parents=True)
    Path("videos/jump").symlink_to(here / "elsewhere")
    Path("elsewhere/clip").symlink_to(here / "frames")
    Path("videos/run/loop").symlink_to(here / "videos")
    write_output("labels.csv", "path,label\n")  # so that only its being an input protects it
    Path("soft.csv").symlink_to("labels.csv")
    Path("hard.csv").hardlink_to("labels.csv")
    return ["labels.csv", Path("videos"), None, "default"]


@pytest.mark.parametrize(
    ("output", "message"),
    [
        *((name, "is the input") for name in ("labels.csv", "videos/../labels.csv", "soft.csv", "hard.csv")),
        ("~/labels.csv", "is the input"),
        (".", "holds the input"),
        *((name, "read as data") for name in ("videos/run/a.png", "elsewhere/a.png", "videos/new/a.csv")),
        *((name, "read as data") for name in ("videos/model", "frames/a.png")),
    ],
)
def test_an_output_may_not_touch_an_input(inputs, here, monkeypatch, output, message):
    monkeypatch.setenv("HOME", str(here))
    with pytest.raises(UserError, match=message):
        refuse_overwriting(output, inputs)


@pytest.mark.parametrize("output", [None, "a.png", "new/a.png", "videos/episodes.csv", "~old.csv"])
def test_other_outputs_are_allowed(inputs, output):
    assert refuse_overwriting(output, inputs) is None


def test_only_an_unchanged_earlier_output_is_replaced(here):
    for text in ("first", "second"):
        write_output("out.csv", text)
    assert Path("out.csv").read_text() == "second"
    Path("out.csv").write_text("edited")
    Path("mine.csv").write_text("second")
    os.mkfifo("pipe.csv")
    for name in ("out.csv", "mine.csv", "pipe.csv"):
        with pytest.raises(UserError, match="didn't write it"):
            write_output(name, "third")
    assert Path("out.csv").read_text() == "edited"


def test_a_folder_is_replaced_whole_unless_a_user_has_added_to_it(here):
    def write(name, meanwhile=lambda: None):
        with atomic_output("model") as scratch:
            scratch.mkdir()
            (scratch / name).touch()
            meanwhile()

    write("old")
    write("new")
    with pytest.raises(UserError, match="didn't write notes"):
        write("newer", Path("model/notes").touch)
    assert sorted(file.name for file in here.rglob("*")) == ["model", "new", "notes"]


def test_an_output_replaces_no_part_of_another_nor_several_others(here):
    for name in ("saved/falls", "saved/waves"):
        with atomic_output(name) as scratch:
            scratch.mkdir()
            (scratch / "index.json").write_text(name)
    write_output("tables/counts.csv", "counts")
    for output in ("saved", "tables", "saved/falls/index.json"):
        with pytest.raises(UserError, match="as this output"):
            refuse_overwriting(output)
    assert refuse_overwriting("saved/falls") is None


SOURCES = {
    "mine.py": "import torch\nfrom tools import layers\n\ndef f():\n    import late\n    return 1\n",
    "late.py": "import importlib, mine\nimportlib.import_module('named')\n",
    "named.py": "import sys\nsys.path.append('lib')\nimport vendored\n",
    "lib/vendored.py": "",
    "tools/__init__.py": "",
    "tools/layers.py": "from .inner.deep import g\n",
    "tools/inner/deep.py": "from .. import sizes\n",
    "tools/sizes.py": "",
}


@pytest.fixture
def sources(here):
    for name, text in (SOURCES | {"unrelated.py": "", "tools/unused.py": ""}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize("name", [*SOURCES, "unrelated.py", "tools/unused.py"])
def test_a_plugin_counts_with_the_local_modules_that_it_imports(sources, name):
    before = code_digest("mine:Net")
    Path(name).write_text(Path(name).read_text() + "x = 1\n")
    assert (code_digest("mine:Net") != before) == (name in SOURCES)
    assert "mine" not in sys.modules


def test_comments_docstrings_and_formatting_do_not_count(sources):
    before = code_digest("mine")
    dressed = SOURCES["mine.py"].replace("():", '(\n):  # a remark\n    """One."""').replace("1", "(1)")
    Path("mine.py").write_text(f'"""A plugin."""\n\n{dressed}', newline="\r\n")
    assert code_digest("mine") == before


def test_a_broken_cache_costs_only_time(sources, capsys):
    expected, file = code_digest("mine"), cache_dir() / "number"
    write_cached(file, lambda scratch: scratch.write_text("7"))
    assert read_cached(file, lambda path: int(path.read_text())) == 7
    for damaged in (file, *cache_dir().glob("code/*")):
        damaged.write_text("")
    assert read_cached(file, lambda path: int(path.read_text())) is None
    assert code_digest("mine") == expected

    cache_dir().rename("moved")
    cache_dir().write_text("a file in the folder's place")
    write_cached(file, lambda scratch: scratch.write_text("7"))
    assert code_digest("mine") == expected
    assert capsys.readouterr().err.count("Going on without the cache") == 1


def test_names_reach_the_terminal_as_text(cli, capsys):
    name = os.fsdecode(b"caf\xe9") + "\x1b]0;x\x07\x9b\u202e[bold]é"
    shown = r"caf\xe9\x1b]0;x\x07\x9b\u202e[bold]é"
    assert printable(name + "\n") == shown + r"\n"
    say(f"{name}\nnext")
    assert capsys.readouterr().err == f"{shown}\nnext\n"
    assert shown in cli("init", "new", "--videos", name, status=1).err
