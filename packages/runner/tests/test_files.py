"""The guard on outputs, digests of plugins, and names in a terminal."""

import os
import shutil
import sys
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pytest

from runner import UserError
from runner.files import (
    atomic_output,
    plugin_digest,
    refuse_overwriting,
    write_output,
    writing,
)
from runner.files.listing import CONTENTS, OUTPUTS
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
        *((name, "is the input") for name in ("labels.csv", "videos/../labels.csv", "hard.csv")),
        pytest.param("soft.csv", "is the input", marks=pytest.mark.symlinks),
        ("~/labels.csv", "is the input"),
        (".", "holds the input"),
        *((name, "read as data") for name in ("videos/run/a.png", "videos/new/a.csv", "videos/model")),
        pytest.param("elsewhere/a.png", "read as data", marks=pytest.mark.symlinks),
        pytest.param("frames/a.png", "read as data", marks=pytest.mark.symlinks),
    ],
)
def test_an_output_may_not_touch_an_input(inputs, here, monkeypatch, output, message):
    monkeypatch.setenv("HOME", str(here))
    monkeypatch.setenv("USERPROFILE", str(here))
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
    for name in ("out.csv", "mine.csv"):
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
    assert sorted(file.name for file in here.rglob("*")) == [CONTENTS, "model", "new", "notes"]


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


def save(folder, text, **options):
    with atomic_output(folder, **options) as scratch:
        scratch.mkdir()
        for name in ("index", "weights"):
            (scratch / name).write_text(text)


def saved(folder):
    return [Path(folder, name).read_text() for name in ("index", "weights")]


@pytest.mark.parametrize("move", [shutil.move, partial(shutil.copytree, copy_function=shutil.copy)])
def test_outputs_are_still_ours_in_a_folder_that_was_renamed_or_copied(here, move):
    write_output("old/é.csv", "first")
    save("old/model", "first")
    move("old", "new")
    write_output("new/é.csv", "second")
    save("new/model", "second")
    assert [Path("new/é.csv").read_text(), *saved("new/model")] == ["second"] * 3


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", [".labels.20261231/a.csv", ".notes.deadbeef.txt", "weights.bak"])
def test_nothing_that_a_user_added_to_a_folder_is_deleted(here, name, overwrite):
    save("model", "first")
    (own := Path("model", name)).parent.mkdir(exist_ok=True)
    own.write_text("mine")
    with pytest.raises(UserError, match=own.name):
        save("model", "second", overwrite=overwrite)
    assert [own.read_text(), *saved("model")] == ["mine", "first", "first"]


def test_overwrite_replaces_what_was_edited_but_never_an_input(here):
    save("model", "first")
    for file in ("model/index", "mine.csv"):
        Path(file).write_text("edited")
    with pytest.raises(UserError, match="--overwrite"):
        save("model", "second")
    save("model", "second", overwrite=True)
    write_output("mine.csv", "second", overwrite=True)
    assert [Path("mine.csv").read_text(), *saved("model")] == ["second"] * 3
    with pytest.raises(UserError, match="is the input"):
        refuse_overwriting("mine.csv", ["mine.csv"], overwrite=True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no named pipes among its files")
def test_a_pipe_is_not_replaced(here):
    os.mkfifo("pipe.csv")
    with pytest.raises(UserError, match="a device or a pipe"):
        write_output("pipe.csv", "text", overwrite=True)


def test_a_folder_without_a_list_is_replaced_only_if_its_writer_knows_every_file(here):
    save("model", "first")
    Path("model", CONTENTS).unlink()
    with pytest.raises(UserError, match="didn't write weights"):
        save("model", "second", known=["index"])
    save("model", "second", known=["index", "weights"])
    assert saved("model") == ["second"] * 2


@pytest.mark.parametrize("exchanges", [False, True])
def test_ctrl_c_at_any_step_of_a_replacement_leaves_one_folder_whole(here, monkeypatch, exchanges):
    def interrupt(frame, event, argument):
        if event in ("c_call", "c_return") and argument in (os.rename, os.replace, os.unlink, os.rmdir):
            steps.append(argument)
            if len(steps) == last:
                raise KeyboardInterrupt

    if not exchanges:  # as on Windows
        monkeypatch.setattr(writing, "_exchange", lambda *paths: False)
    for last in count(1):
        save(f"{last}/model", "old")
        steps = []
        sys.setprofile(interrupt)
        try:
            save(f"{last}/model", "new")
            break
        except KeyboardInterrupt:
            assert saved(f"{last}/model") in (["old"] * 2, ["new"] * 2)
        finally:
            sys.setprofile(None)
        save(f"{last}/model", "newer")
    assert last > 6
    assert [one.name for one in Path(str(last)).iterdir()] == ["model"]


def test_a_file_that_another_program_holds_open_is_named_and_stays_ours(here, monkeypatch):
    write_output("out.csv", "first")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", Mock(side_effect=PermissionError))
        with pytest.raises(UserError, match=r"out\.csv can't be replaced"):
            write_output("out.csv", "second")
    write_output("out.csv", "third")


def test_a_colleagues_list_in_a_shared_folder_stops_no_output(here, monkeypatch):
    def open_unless_a_list(path, *arguments, **options):
        if path.name == OUTPUTS:
            raise PermissionError
        return open_file(path, *arguments, **options)

    open_file = Path.open
    monkeypatch.setattr(Path, "open", open_unless_a_list)
    write_output("out.csv", "first")
    with pytest.raises(UserError, match="--overwrite"):
        write_output("out.csv", "second")
    assert Path("out.csv").read_text() == "first"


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
    before = plugin_digest("mine:Net")
    Path(name).write_text(Path(name).read_text() + "x = 1\n")
    assert (plugin_digest("mine:Net") != before) == (name in SOURCES)
    assert "mine" not in sys.modules


def test_comments_docstrings_and_formatting_do_not_count(sources):
    before = plugin_digest("mine")
    dressed = SOURCES["mine.py"].replace("():", '(\n):  # a remark\n    """One."""').replace("1", "(1)")
    Path("mine.py").write_text(f'"""A plugin."""\n\n{dressed}', newline="\r\n")
    assert plugin_digest("mine") == before


@pytest.mark.posix("Windows' file names are always Unicode")
def test_names_reach_the_terminal_as_text(cli, capsys):
    name = os.fsdecode(b"caf\xe9") + "\x1b]0;x\x07\x9b\u202e[bold]é"
    shown = r"caf\xe9\x1b]0;x\x07\x9b\u202e[bold]é"
    assert printable(name + "\n") == shown + r"\n"
    say(f"{name}\nnext")
    assert capsys.readouterr().err == f"{shown}\nnext\n"
    assert shown in cli("init", "new", "--videos", name, status=1).err
