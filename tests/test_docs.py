"""The docs' examples run, their links lead somewhere, and the reference pages leave nothing out."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from ruamel.yaml import YAML

from documented import PAGES, ROOT, blocks, lay_out_examples, read
from runner.cli import app
from runner.params import Params, parse
from runner.params.section import Section
from tiny_project import merged
from tiny_siglip import use_tiny_siglip

COMMANDS = typer.main.get_command(app).commands
GUIDES = ("README.md", "docs/own-videos.md", "docs/recordings.md")  # whose commands all run


@pytest.fixture
def small_default(small_default, monkeypatch, tmp_path):
    use_tiny_siglip(monkeypatch, tmp_path / "siglip")


def descendants(base):
    return [one for child in base.__subclasses__() for one in (child, *descendants(child))]


def with_blocks(language):
    return [page for page in PAGES if blocks(page, language)]


def runner_lines(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("runner ")]


@pytest.mark.parametrize("page", with_blocks("python"))
def test_python_examples_run(page, videos, small_default, capsys):
    lay_out_examples(videos)
    for block in blocks(page, "python"):
        exec(block, {})
        assert capsys.readouterr().out


@pytest.mark.parametrize("page", [page for page in PAGES if runner_lines(page)])
def test_commands_parse_and_those_on_own_videos_run(page, videos, small_default, cli):
    lay_out_examples(videos)
    for name, *arguments in runner_lines(page):
        arguments, file = (arguments[:-2], arguments[-1]) if ">" in arguments else (arguments, None)
        COMMANDS[name].make_context(name, list(arguments))
        if name == "annotate" or "--cluster" in arguments:  # these need a person, and a scheduler
            continue
        if "support" in arguments or (page in GUIDES and name not in ("eval", "init")):
            printed = cli(name, *arguments)
            assert printed.out or printed.err
            if file:
                Path(file).write_text(printed.out)


@pytest.mark.parametrize("page", with_blocks("yaml"))
def test_params_examples_are_valid(page):
    for block in blocks(page, "yaml"):
        params = merged({"data": {"videos": "videos"}, "models": {"hme": {}}}, YAML(typ="safe").load(block))
        assert parse(Params, params, page).models


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read(page)):
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.+)", read(file), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_reference_names_every_setting_command_and_option():
    keys = {key for section in descendants(Section) for key in section.model_fields}
    assert keys - set(re.findall(r"(?:`|## |^)(\w+)", read("docs/params.md"), re.MULTILINE)) == set()
    options = {name for command in COMMANDS.values() for option in command.params for name in option.opts}
    words = {*COMMANDS, *(name for name in options if name.startswith("--"))}
    assert words - set(re.findall(r"`([\w-]+)", read("docs/cli.md"))) == set()
