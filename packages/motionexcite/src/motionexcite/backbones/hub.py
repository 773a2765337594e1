"""Finding weights, in a file or on Hugging Face. A repository is fetched once; then no network is needed."""

import re
from pathlib import Path

from motionexcite.backbones.extras import require
from motionexcite.backbones.presets import PINNED

_FILE_TYPES = (".safetensors", ".pth", ".pt")
_WEIGHTS = "model.safetensors"
_REPOSITORY = re.compile(r"(?:hf/)?(\w[\w.-]*/[\w.-]+)(?:@([\w./-]+))?")
_COMMIT = re.compile(r"[0-9a-f]{40}")


class WeightsError(Exception):
    """Weights can't be had, or don't fit the network."""


def find_weights(weights: str | Path, file: str = _WEIGHTS) -> Path:
    """The local path of `weights`, or a `WeightsError` that says how to get them by hand.

    Args:
        weights: a file, a folder, or a repository as `OWNER/NAME` or `OWNER/NAME@REVISION`. Without a
            revision, the built-in models' repositories are taken at a pinned one.
        file: which file of a folder or a repository.
    """
    if local := _local(weights):
        if not (path := local / file if local.is_dir() else local).is_file():
            raise WeightsError(f"the weights file {path} does not exist")
        return path
    hub = require("huggingface_hub", "Fetching weights")
    repository, revision = _repository(weights)
    try:
        cached = hub.try_to_load_from_cache(repository, file, revision=revision)
        return Path(
            cached if isinstance(cached, str) else hub.hf_hub_download(repository, file, revision=revision)
        )
    except Exception as error:  # the hub's errors and its HTTP client's share no base class
        raise WeightsError(_by_hand(repository, revision, file, error)) from error


def pin_weights(weights: str) -> str:
    """A repository as `OWNER/NAME@COMMIT`, which names the same weights for ever. A path stays as it is."""
    if _local(weights):
        return weights
    repository, revision = _repository(weights)
    if not _COMMIT.fullmatch(revision or ""):
        revision = find_weights(weights).parent.name  # the hub's cache names each snapshot by its commit
    return f"{repository}@{revision}"


def is_pinned(weights: str | None) -> bool:
    """Whether `weights` names a repository at one commit."""
    return bool(weights and _COMMIT.fullmatch(weights.rpartition("@")[2]) and not _local(weights))


def no_such_timm_model(name: str) -> str:
    """What to say of a name that timm doesn't know, or has no weights for."""
    return f"timm has no model {name!r} with weights; `timm.list_models(pretrained=True)` names them"


def _local(weights: str | Path) -> Path | None:
    text = str(weights)
    path = Path(text.removeprefix("hf/") if not Path(text).exists() else text).expanduser()
    return path if path.suffix in _FILE_TYPES or path.exists() or not _REPOSITORY.fullmatch(text) else None


def _repository(weights: str | Path) -> tuple[str, str | None]:
    hub = require("huggingface_hub", "Fetching weights")
    named = _REPOSITORY.fullmatch(str(weights))
    assert named
    repository, revision = named.groups()
    if revision is None and repository in PINNED:
        return repository, PINNED[repository].revision
    if repository.startswith("timm/") and not hub.try_to_load_from_cache(
        repository, _WEIGHTS, revision=revision
    ):
        timm = require("timm", repository)
        try:  # timm knows which repository holds a name without a tag, or one that has moved
            repository = getattr(timm.get_pretrained_cfg(repository[5:]), "hf_hub_id", None) or repository
        except RuntimeError as error:
            raise WeightsError(f"timm has no weights {repository[5:]}: {error}") from error
        if "." not in repository and repository.startswith("timm/"):
            raise WeightsError(no_such_timm_model(repository[5:]))
    return repository, revision or (PINNED[repository].revision if repository in PINNED else None)


def _by_hand(repository: str, revision: str | None, file: str, error: Exception) -> str:
    """Advice for a machine with no network. The hub's own cache holds links, which a copy would break."""
    from huggingface_hub.constants import HF_HUB_CACHE

    size = f", {PINNED[repository].megabytes:,} MB," if repository in PINNED else ""
    command = f"hf download {repository}" + (f" --revision {revision}" if revision else "")
    place = "here, and give that folder's path as the `weights`, or as the model hf/FOLDER"
    if revision and _COMMIT.fullmatch(revision):
        folder = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots", revision)
        place = f"into {folder}"
    return (
        f"can't fetch {file} of {repository}{size} from Hugging Face ({type(error).__name__}). Check the "
        f"name and the connection. Without one, run `{command} --local-dir weights` on another machine, "
        f"and copy the files in its folder `weights` {place}"
    )
