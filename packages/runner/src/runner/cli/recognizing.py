"""The options that say which recogniser a command is to use, as one record."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

from runner.cli import options
from runner.errors import UserError, some

if TYPE_CHECKING:
    from runner.annotations import Reading
    from runner.datasets.clips import Region
    from runner.prediction.recognizer import Recognizer

_SUBJECTS = "Where to look"


@dataclass(frozen=True)
class RecognizerOptions:
    """Each field but `reading` is an option of `teach` and `predict`."""

    support: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            help="Examples: class folders, a spreadsheet of clips or time ranges, or a file of BORIS, ELAN "
            "or Label Studio. May be repeated; a later one corrects an earlier one.",
        ),
    ] = None
    model: options.Model = None
    only: options.Only = None
    ignore: options.Ignore = None
    unmarked: options.Unmarked = None
    head: options.Head = None
    unlabelled: options.Unlabelled = None
    names: Annotated[
        bool, Option("--names", help="Let the classes' names count too, when clips are labelled.")
    ] = False
    descriptions: Annotated[
        Path | None,
        Option(metavar="CSV", help="Sentences to read in place of the names: columns label and description."),
    ] = None
    window: Annotated[
        float | None,
        Option(
            help="Watch through windows of this many seconds, and not frame by frame. It is slower.",
        ),
    ] = None
    region: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]LEFT,TOP,RIGHT,BOTTOM",
            help="The part of the picture to watch, in fractions. Repeat it with names for several subjects.",
            rich_help_panel=_SUBJECTS,
        ),
    ] = None
    tracks: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="A file of DeepLabCut or SLEAP, or a folder of them: a subject for each animal.",
            rich_help_panel=_SUBJECTS,
        ),
    ] = None
    skip_missing: options.SkipMissing = False
    skip_unreadable: options.Skip = False
    decoder: options.Decode = None
    device: options.Device = None
    precision: options.Precision = None
    reading: "Reading" = field(default_factory=lambda: cast("Reading", {}))

    @property
    def inputs(self) -> list[Path | str | None]:
        """The files and folders that it reads, but for the model's."""
        return [*(self.support or ()), self.unlabelled, self.tracks, self.descriptions]

    def open(self, *, crop_clips: bool = False, reads_more: bool = False, **settings: Any) -> "Recognizer":
        """Checks the options and reads the support first, since importing torch takes seconds.

        Args:
            crop_clips: whether a single region holds for trimmed examples too.
            reads_more: whether the command reads other annotations than the support.
            settings: further arguments of `Recognizer`.
        """
        from runner.models.names import DEFAULT, check_head_name, find_model
        from runner.params import Decoding, Hardware, override
        from runner.prediction.settings import Selection, known_files, subjects_of, windows_of
        from runner.prediction.support import Support

        if not known_files(Path(self.model or DEFAULT)):  # of a recogniser, a missing file is named later
            find_model(self.model or DEFAULT)
        check_head_name(self.head)
        windows_of(self.window)
        Selection.of(self.only, self.ignore, self.unmarked)
        regions = parse_regions(self.region)
        subjects_of(regions, self.tracks)
        if not self.support:
            own = ("only", "ignore", "unmarked", "skip_missing", "skip_unreadable")
            idle = {name: getattr(self, name) or None for name in own}
            reading = {
                name.removesuffix("s") if name != "fps" else name: one for name, one in self.reading.items()
            }
            refuse_without("--support", **idle, **({} if reads_more else reading))
        decoding = override(Decoding(), decoder=self.decoder, skip_unreadable=self.skip_unreadable)
        hardware = override(Hardware(), device=self.device, precision=self.precision)
        support = self.support and Support.load(self.support, skip_missing=self.skip_missing, **self.reading)
        from runner.machine import Machine
        from runner.prediction.recognizer import Recognizer

        return Recognizer(
            support or None,
            self.model or DEFAULT,
            head=self.head,
            unlabelled=self.unlabelled,
            region=regions,
            support_region=(regions or {}).get("") if crop_clips else None,
            tracks=self.tracks,
            names=self.descriptions or self.names,
            only=self.only or (),
            ignore=self.ignore or (),
            unmarked=self.unmarked,
            machine=Machine.choose(hardware),
            decoding=decoding,
            **settings,
        )


def uses_recognizer(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `RecognizerOptions`. It takes them as one keyword, `setup`."""
    shared = [
        inspect.Parameter(one.name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=one.type)
        for one in fields(RecognizerOptions)
    ]

    @wraps(command)
    def with_options(**given: Any) -> None:
        setup = RecognizerOptions(**{one.name: given.pop(one.name) for one in shared})
        command(**given, setup=setup)

    signature = inspect.signature(command)
    own = [one for one in signature.parameters.values() if one.name != "setup"]
    by_place = [one for one in own if one.kind != inspect.Parameter.KEYWORD_ONLY]
    by_name = [one for one in own if one.kind == inspect.Parameter.KEYWORD_ONLY]
    with_options.__signature__ = signature.replace(parameters=[*by_place, *shared, *by_name])  # type: ignore[attr-defined]
    return options.reads_annotations(with_options)


def refuse_without(needed: str, **given: object) -> None:
    """Refuses those of the options that are given, since they need another."""
    if names := [f"--{name.replace('_', '-')}" for name, value in given.items() if value is not None]:
        raise UserError(f"{some(names)} can be used only with {needed}")


def parse_regions(texts: list[str] | None) -> "dict[str, Region] | None":
    """Each `--region` by its name, which is "" if it has none."""
    regions: dict[str, Region] = {}
    for text in texts or ():
        name, _, numbers = (part.strip() for part in text.rpartition("="))
        if name in regions:
            twice = f"the region {name} is given twice" if name else "of several regions, each needs a name"
            raise UserError(f"{twice}, as in --region left=0,0,0.5,1 --region right=0.5,0,1,1")
        regions[name] = parse_region(numbers)
    return regions or None


def parse_region(text: str) -> "Region":
    """Four fractions, with commas or spaces between them."""
    import vidsample

    try:
        left, top, right, bottom = map(float, text.replace(",", " ").split())
        return vidsample.check_region((left, top, right, bottom))
    except ValueError as error:
        raise UserError(
            "--region must be LEFT,TOP,RIGHT,BOTTOM as fractions of the picture, such as 0,0,0.5,1 for its "
            f"left half; got {text}"
        ) from error
