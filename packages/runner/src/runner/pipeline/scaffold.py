"""A new project: a recipe as its params.yaml, and the pipeline."""

import io
import os
import shutil
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from runner.datasets.clips import user_path
from runner.errors import UserError, some
from runner.files import write_text
from runner.files.listing import contents
from runner.notes import Note
from runner.pipeline.ownership import outputs
from runner.progress import say
from runner.project import SCRATCH, WORK

_HERE = Path(__file__).parent
_TABLES = {f"table{number}": f"Table {number}" for number in range(1, 5)}  # the parts of `study`
# Without their dots, so that neither Git nor DVC takes the template for a project.
_SETTINGS = {
    ".dvc/config": "dvcconfig",
    ".dvc/.gitignore": "dvcgitignore",
    ".dvcignore": "dvcignore",
    ".gitignore": "gitignore",
    ".gitattributes": "gitattributes",
}


def recipes() -> list[str]:
    """The names that `init_project` takes."""
    return sorted([*(file.stem for file in (_HERE / "recipes").glob("*.yaml")), *_TABLES])


def init_project(
    folder: Path, recipe: str = "demo", videos: str | None = None, splits: str | None = None
) -> None:
    """Makes a project of `recipe` in `folder`, which may hold any files that no stage would replace.

    A folder that is no Git repository becomes one, with a first commit, since DVC's experiments need that.
    """
    files = {"params.yaml": _params(recipe, folder, videos, splits), "dvc.yaml": _template("pipeline.yaml")}
    for plugin in (_HERE / "recipes" / recipe).glob("*.py"):
        files[plugin.name] = plugin.read_text(encoding="utf-8")
    if taken := [name for name in (*files, "dvc.lock") if os.path.lexists(folder / name)]:
        raise UserError(f"{folder} already has a {taken[0]}; choose another folder")
    models = YAML(typ="safe").load(files["params.yaml"])["models"]
    if taken := [str(place) for place in (*outputs(models), *SCRATCH) if contents(folder / place)]:
        raise UserError(
            f"{folder} already has {some(taken)}, which the pipeline would replace with its own. "
            "Choose another folder, or move them"
        )
    if not shutil.which("git"):
        raise UserError("DVC needs Git, and there is no `git` on the PATH")
    if (folder / ".gitignore").exists() and not os.path.lexists(folder / WORK / ".gitignore"):
        # The user's own stays as it is. DVC adds the outputs to it, but knows nothing of these folders.
        files[str(WORK / ".gitignore")] = "".join(f"/{place.name}\n" for place in SCRATCH)
    for name, template in _SETTINGS.items():
        if not os.path.lexists(folder / name):
            files[name] = _template(template)
        elif name in (".dvcignore", ".gitattributes"):
            _add_rules(folder / name, _template(template).rpartition("\n\n")[2])
    for name, text in files.items():
        write_text(folder / name, text)
    _track(folder, list(files))


def _add_rules(file: Path, rules: str) -> None:
    """Adds the rules that protect the outputs, a template's last paragraph, after a user's own."""
    if rules.encode() not in file.read_bytes():
        with file.open("ab") as opened:
            opened.write(f"\n{rules}".encode())


def _track(folder: Path, names: list[str]) -> None:
    """Adds the files to Git, where experiments look for them. Only a new repository gets a commit."""

    def git(*arguments: str) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=False)

    steps = [] if (folder / ".git").exists() else [git("init")]
    steps.append(git("add", "--force", "--", *names))
    if git("rev-parse", "--verify", "HEAD").returncode:
        known = git("config", "user.name").stdout.strip() and git("config", "user.email").stdout.strip()
        author = () if known else ("-c", "user.name=fewmotion", "-c", "user.email=fewmotion@localhost")
        steps.append(git(*author, "commit", "--message=Start a fewmotion project", "--", *names))
    if failed := next((step for step in steps if step.returncode), None):
        advice = "commit the project's files yourself before `dvc exp run`"
        say(Note("git-failed", f"Git failed; {advice}. {failed.stderr.strip()}"))


def _template(name: str) -> str:
    return (_HERE / "template" / name).read_text(encoding="utf-8")


def _params(recipe: str, folder: Path, videos: str | None, splits: str | None) -> str:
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
        params["data"]["videos"] = videos if videos == "builtin:demo" else _located(videos, folder)
    if splits:
        params["data"]["splits"] = splits if splits in ("ucf101", "hmdb51") else _located(splits, folder)
    yaml.dump(params, text)
    return text.getvalue()


def _located(name: str, project: Path) -> str:
    """A path as params.yaml needs it: relative if it lies in the project, so that both can move together."""
    if not (path := user_path(name)).exists():
        raise UserError(f"there is no {name}")
    path, project = path.parent.resolve() / path.name, project.resolve()
    return path.relative_to(project).as_posix() if path.is_relative_to(project) else str(path)
