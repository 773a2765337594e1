"""A new project: a recipe as its params.yaml, and the pipeline."""

import io
import shutil
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from runner.errors import UserError
from runner.files import write_text

_HERE = Path(__file__).parent
_TABLES = {f"table{number}": f"Table {number}" for number in range(1, 5)}  # the parts of `study`
# Without their dots, so that neither Git nor DVC takes the template for a project.
_SETTINGS = {
    ".dvc/config": "dvcconfig",
    ".dvc/.gitignore": "dvcgitignore",
    ".dvcignore": "dvcignore",
    ".gitignore": "gitignore",
}


def recipes() -> list[str]:
    return sorted([*(file.stem for file in (_HERE / "recipes").glob("*.yaml")), *_TABLES])


def init_project(
    folder: Path, recipe: str = "demo", videos: str | None = None, splits: str | None = None
) -> None:
    """Overwrites nothing. A folder that is no Git repository becomes one, since DVC needs that."""
    files = {"params.yaml": _params(recipe, videos, splits), "dvc.yaml": _template("pipeline.yaml")}
    if taken := [name for name in files if (folder / name).exists()]:
        raise UserError(f"{folder} already has a {taken[0]}; choose another folder")
    if not shutil.which("git"):
        raise UserError("DVC needs Git, and there is no `git` on the PATH")
    for name, template in _SETTINGS.items():
        if not (folder / name).exists():
            files[name] = _template(template)
    for name, text in files.items():
        write_text(folder / name, text)
    if not (folder / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)


def _template(name: str) -> str:
    return (_HERE / "template" / name).read_text(encoding="utf-8")


def _params(recipe: str, videos: str | None, splits: str | None) -> str:
    if recipe not in recipes():
        raise UserError(f"recipe must be one of {', '.join(recipes())}, got {recipe!r}")
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1000
    params = yaml.load(_HERE / "recipes" / f"{'study' if recipe in _TABLES else recipe}.yaml")
    if title := _TABLES.get(recipe):
        for name, model in list(params["models"].items()):
            if title not in model.get("tables", {}):
                del params["models"][name]
            for other in [other for other in model.get("tables", {}) if other != title]:
                del model["tables"][other]
    if videos:
        params["data"]["videos"] = _located(videos)
    if splits:
        params["data"]["splits"] = splits if splits in ("ucf101", "hmdb51") else _located(splits)
    yaml.dump(params, text)
    return text.getvalue()


def _located(name: str) -> str:
    """The project is run from its own folder, so a relative path must not stay one."""
    if not (path := Path(name).expanduser().absolute()).exists():
        raise UserError(f"there is no {name}")
    return str(path)
