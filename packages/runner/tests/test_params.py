import re
from pathlib import Path

import pytest

from runner import UserError
from runner.params import load_params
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
        ("lr: 1e-3", "cached_views: 2", "it needs freeze"),
        ("  videos: clips", "\tvideos: clips", "is not valid YAML"),
        ("  a:", "  b:", "duplicate key"),
        ("  a:", "  a; rm:", "match pattern"),
    ],
)
def test_a_mistake_is_named_with_its_rule(here, old, new, message):
    with pytest.raises(UserError, match=re.escape(message)):
        loaded(CLEAN.replace(old, new))


def test_a_backbone_starts_from_its_own_weights(here):
    models = loaded(CLEAN + "  c:\n    network: {backbone: resnet18}\n").models
    assert [models[name].network.weights for name in "ac"] == [
        "timm/resnet50.tv_in1k",
        "timm/resnet18.tv_in1k",
    ]


@pytest.mark.parametrize("recipe", recipes())
def test_every_recipe_makes_valid_params(here, recipe):
    (here / "my clips").mkdir()
    init_project(Path("new"), recipe, videos="my clips")
    assert load_params(Path("new/params.yaml")).data.videos == str(here / "my clips")


def test_a_table_recipe_holds_that_table_alone(here):
    init_project(here, "table3")
    cells = {model.network.reduction: model.tables for model in load_params().models.values()}
    assert cells == {r: {"Table 3": (f"r = {r}", "3-shot")} for r in (2, 4, 8, 16, 32, 64)}


def test_init_overwrites_nothing(here):
    Path("params.yaml").write_text("mine")
    with pytest.raises(UserError, match=r"already has a params\.yaml"):
        init_project(here)
    assert [file.name for file in here.iterdir()] == ["params.yaml"]
