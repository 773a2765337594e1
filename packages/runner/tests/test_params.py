import os
import re
from pathlib import Path

import pytest

from runner import UserError
from runner.params import Params, load_params, read_stored
from runner.pipeline.scaffold import init_project, recipes

CLEAN = """\
data:
  videos: clips
fewshot:
  train: {lr: 1e-3, shot: 2}
models:
  a:
  b:
    train: {shot: 3}
"""


def loaded(text, encoding="utf-8"):
    Path("params.yaml").write_bytes(text.encode(encoding))
    return load_params()


def chain(value, length):
    """Anchors a1, a2 and so on, each for a value made of the one before."""
    return ", ".join(f"&a{number + 1} {value.format(number)}" for number in range(length))


def test_models_inherit_shared_settings_key_by_key(here):
    a, b = loaded(CLEAN).models.values()
    assert (a.train.lr, a.train.shot, b.train.lr, b.train.shot) == (0.001, 2, 0.001, 3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_mean_the_same(here, encoding):
    assert loaded(CLEAN.replace("\n", "\r\n"), encoding) == loaded(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("shot: 3", "shots: 3", "models.b.train: unknown key 'shots'; allowed: seed, optimizer"),
        ("shot: 3", "shot: 0", "models.b.train.shot: must be greater than or equal to 1, got 0"),
        ("lr: 1e-3", "lr: fast", "fewshot.train.lr: must be a valid number"),
        ("lr: 1e-3", "optimizer: lion", "must be 'sgd', 'adam' or 'adamw', got 'lion'"),
        ("  videos: clips", "\tvideos: clips", "is not valid YAML"),
        ("  a:", "  b:", "duplicate key"),
        ("  a:", "  a; rm:", "match pattern"),
        ("lr: 1e-3", "lr: true", "fewshot.train.lr: must be a number, got true"),
        ("shot: 3", "shot: 2.5", "models.b.train.shot: must be a whole number, got 2.5"),
        ("lr: 1e-3", f"seed: {10**22}", "train.seed: must be less than or equal to 9223372036854775807"),
        ("clips", '""', "data.videos: must not be empty"),
        ("clips", "2024", "data.videos: must be text (put it in quotes), got 2024"),
        ("clips", "!!int x", "is not valid YAML"),
        ("data:", "evaluate: {shots: [1, true]}\ndata:", "evaluate.shots: must be a number"),
        ("data:", "evaluate: {shots: 5}\ndata:", "evaluate.shots: must be a list"),
        ("data:", "evaluate: {episodes: 1e9}\ndata:", "must be less than or equal to 10000000"),
        ("data:", "seeds: 101\ndata:", "params.yaml: seeds: must be less than or equal to 100, got 101"),
        ("data:", "seeds: [1, -1]\ndata:", "params.yaml: seeds.1: must be greater than or equal to 0"),
        ("data:", "seeds: [1, 1]\ndata:", "must differ"),
        ("shot: 3}", "seed: 3}\nseeds: [1, 2]", "b's train.seed would be ignored"),
        ("data:", "hardware: {compile: maybe}\ndata:", "compile: must be true or false, or 'auto'"),
        ("data:", "hardware: {device: 'cuda:1', processes: 2}\ndata:", "can't share the one device"),
        pytest.param("clips", "[" * 9000 + "]" * 9000, "line 2: nested over 32 levels", id="deep"),
        pytest.param("clips", f"[&a0 [x], {chain('[*a{0}]', 40)}]", "nested over 32", id="deep aliases"),
        pytest.param(
            "clips", f"[&a0 [x], {chain('[*a{0}, *a{0}]', 20)}]", "over 10,000 values", id="aliases"
        ),
        pytest.param("clips", "&own [*own]", "over 10,000 values", id="endless"),
        pytest.param("clips", "x" * 100_000, "the limit is 100,000", id="long"),
    ],
)
def test_a_mistake_is_named_with_its_rule(here, old, new, message):
    with pytest.raises(UserError, match=re.escape(message)):
        loaded(CLEAN.replace(old, new))


def test_values_mean_what_their_writer_meant(here):
    text = CLEAN.replace("clips", "2024-13-45").replace(
        "train: {lr", "input: trx\n  train: &t {episodes: 1e5, lr"
    )
    extra = (
        "  c: {train: {<<: *t, seed: 4}, input: {frames: 4}}\nseeds: 2\nhardware: {launcher: [srun, -N, 1]}"
    )
    params = loaded(text + extra)
    own = params.models["c"]
    assert (params.data.videos, own.train.episodes) == ("2024-13-45", 100_000)
    assert (own.input.sampling, own.input.frames) == ("linspace", 4)
    assert (params.seeds_of("a"), params.seeds_of("c")) == ((0, 1), (4, 5))
    assert params.hardware.launcher == ("srun", "-N", "1")


@pytest.mark.posix("Windows has no such pipes")
def test_a_named_pipe_is_refused_and_not_waited_for(here):
    os.mkfifo("params.yaml")
    with pytest.raises(UserError, match="not an ordinary file"):
        load_params()
    with pytest.raises(UserError, match="not an ordinary file"):
        read_stored(Params, Path("params.yaml"), 1)


def test_a_backbone_starts_from_its_own_weights(here):
    models = loaded(CLEAN + "  c:\n    network: {backbone: resnet18}\n").models
    assert [models[name].network.weights for name in "ac"] == [
        "timm/resnet50.tv_in1k",
        "timm/resnet18.tv_in1k",
    ]


@pytest.mark.parametrize("recipe", recipes())
@pytest.mark.git
def test_every_recipe_makes_valid_params(here, recipe):
    (here / "my clips").mkdir()
    init_project(Path("new"), recipe, videos="my clips")
    assert load_params(Path("new/params.yaml")).data.videos == str(here / "my clips")


@pytest.mark.git
def test_a_table_recipe_holds_that_table_alone(here):
    init_project(here, "table3")
    cells = {model.network.reduction: model.tables for model in load_params().models.values()}
    assert cells == {r: {"Table 3": (f"r = {r}", "3-shot")} for r in (2, 4, 8, 16, 32, 64)}


def test_init_overwrites_nothing(here):
    Path("params.yaml").write_text("mine")
    with pytest.raises(UserError, match=r"already has a params\.yaml"):
        init_project(here)
    assert [file.name for file in here.iterdir()] == ["params.yaml"]


def test_a_wrong_option_is_named_as_it_is_typed(cli, here):
    assert "error: --shot: must be" in cli("eval", "--videos", ".", "--shot", "0", status=1).err
    assert "error: --video-folder: must not" in cli("check", ".", "--video-folder", "", status=1).err
