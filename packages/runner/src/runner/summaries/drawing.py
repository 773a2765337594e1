"""What the figures share: colours, users' names as text, and saving."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.errors import UserError
from runner.files import atomic_output
from runner.terminal import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff", ".eps", ".webp")
# The first seven are Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = (
    *(
        "#0072b2",
        "#e69f00",
        "#009e73",
        "#d55e00",
        "#cc79a7",
        "#56b4e9",
        "#d6c800",
        "#332288",
        "#882255",
        "#117733",
    ),
    *(
        "#8c510a",
        "#aa44ff",
        "#00c2c7",
        "#ff5fa2",
        "#6b8e23",
        "#222222",
        "#b2182b",
        "#7f9cf5",
        "#a6d854",
        "#c49a6c",
    ),
)
_DOTS_AN_INCH = 150


def colours(labels: Sequence[str]) -> dict[str, str]:
    """A colour for each label. What a model found to be like no class is grey."""
    known = [label for label in labels if label != "unknown"]
    return {"unknown": "#999999"} | {label: _COLOURS[n % len(_COLOURS)] for n, label in enumerate(known)}


def shortened(name: str, most: int = 40) -> str:
    """A user's name on one line, cut in the middle if it is long."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"


def check_picture(path: str | Path) -> None:
    """Raise `UserError` unless `path` is named as a picture that can be drawn."""
    if Path(path).suffix.lower() not in PICTURES:
        raise UserError(f"{path} must end in one of these: {', '.join(PICTURES)}")


@contextmanager
def saved_figure(path: str | Path, size: tuple[float, float], *, overwrite: bool) -> Iterator["Figure"]:
    """Gives a figure of `size` inches to draw in, and saves it as the suffix of `path` says."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    check_picture(path)
    style: Any = {
        "text.parse_math": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with mpl.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size, layout="constrained")
        yield figure
        with atomic_output(path, overwrite=overwrite) as scratch:
            figure.savefig(scratch, dpi=_DOTS_AN_INCH)
