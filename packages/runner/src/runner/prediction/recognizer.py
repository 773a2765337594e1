"""The recogniser: what was learned from a support or loaded from a folder, and all that it is asked."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Unpack

from fewshot.events.windows import Windows
from runner.annotations.options import Reading
from runner.datasets.clips import Clip, Region
from runner.datasets.loading import FilePath
from runner.errors import UserError
from runner.files import refuse_overwriting
from runner.machine import Machine
from runner.models.names import DEFAULT
from runner.models.streaming import Subjects
from runner.models.words import Names
from runner.models.words_texts import Descriptions, split_classes
from runner.notes import Note
from runner.params import Decoding, FewShotModel
from runner.prediction import saved
from runner.prediction.examples import Examples
from runner.prediction.extractor import FeatureExtractor, as_clip
from runner.prediction.labeller import Labeller, Video, find_videos
from runner.prediction.labelling import ClipLearner
from runner.prediction.learner import Learner
from runner.prediction.live import EventStream
from runner.prediction.records import UNKNOWN, LeaveOneOutReport, Prediction, Report, reserved_label
from runner.prediction.saved import Saved
from runner.prediction.scanner import Findings, Scanner
from runner.prediction.settings import Regions, Selection, known_files, sole_region, subjects_of, windows_of
from runner.prediction.support import Place, Support
from runner.prediction.training_set import TrainingSet
from runner.progress import say

_CLASSIFIER_WINDOWS = Windows(3)  # a classifier has no examples that windows could suit


class Recognizer:
    """Labels clips with `predict`, and finds events with `runner.timeline` or, live, with `stream`.

    Args:
        support: the examples: class folders, a CSV of clips or of time ranges, any file of annotations, or a
            `Record` in memory; or a list of these, in which later ones correct earlier ones. A saved
            recogniser and a classifier need none; given to a saved recogniser, it is added.
        model: a built-in or published model's name, the folder of a checkpoint or a saved recogniser, or a
            `FeatureExtractor`, which keeps its networks loaded from one recogniser to the next.
        head: replaces the model's own with one that needs no training.
        unknown: whether a video may be labelled "unknown" or "background", and not with the closest class.
        unlabelled: videos or folders of the same actions, without labels, to learn from too.
        region: (left, top, right, bottom) as fractions of the picture: the part to look at, in the videos to
            label and in marked recordings. For several subjects, a dict with a region for each name.
        support_region: the part to look at in all examples, trimmed clips too.
        tracks: a file of DeepLabCut or SLEAP, or a folder with one for each video. Each animal is a subject.
        zoom: the side of a box that follows a small subject, as a fraction of the picture's; 1 is no box.
            By default it is measured in the examples.
        names: whether the classes' names count too when clips are labelled; or descriptions to read in
            their place, as a dict or a CSV.
        classes: names to label clips by, with no example and no `model`.
        only, ignore, unmarked: which labels and which time to learn from; see `Selection`.
        skip_missing, reading: how to read the support's files; see `Reading`.

    Raises:
        UserError: for bad input, with a message that names it.
    """

    def __init__(
        self,
        support: Place | Sequence[Place] | Support | None = None,
        model: FilePath | FeatureExtractor = DEFAULT,
        *,
        head: str | None = None,
        unknown: bool = True,
        unlabelled: FilePath | Iterable[FilePath] | None = None,
        region: Regions | None = None,
        support_region: Region | None = None,
        tracks: FilePath | None = None,
        zoom: float | None = None,
        names: bool | Descriptions = False,
        classes: str | Sequence[str] | None = None,
        only: Collection[str] = (),
        ignore: Collection[str] = (),
        unmarked: str | None = None,
        machine: Machine | None = None,
        decoding: Decoding | None = None,
        skip_missing: bool = False,
        **reading: Unpack[Reading],
    ) -> None:
        if strays := reading.keys() - Reading.__annotations__.keys():
            raise TypeError(f"Recognizer() got an unexpected keyword argument {min(strays)!r}")
        subjects, selection = subjects_of(region, tracks), Selection.of(only, ignore, unmarked)
        in_support = subjects_of(support_region)
        if classes and (support or model != DEFAULT or head):
            raise UserError("--classes labels clips by names alone; with examples, use --names instead")
        if not support and (unlabelled or in_support or selection != Selection() or (names and not classes)):
            raise UserError(
                "unlabelled clips, names, a support region and a choice of labels are for learning; "
                "give the support too"
            )
        if support and not isinstance(support, Support):
            support = Support.load(support, skip_missing=skip_missing, **reading)
        if not isinstance(model, FeatureExtractor):
            model = FeatureExtractor(model, head=head, machine=machine, decoding=decoding)
        if model.folder and (head or zoom):
            raise UserError(f"the head and zoom of {model.folder} can't be changed; teach afresh")
        self.extractor, self.checkpoint = model, model.checkpoint
        self.name = model.folder.resolve().name if model.folder else self.checkpoint.record.name
        self.classes = self.checkpoint.record.classes
        earlier = Saved.load(model) if model.folder else None
        subjects = subjects or (earlier.subjects() if earlier else Subjects())
        self.subjects = replace(subjects, zoom=earlier.zoom if earlier else zoom)
        self.taught: Learner | Saved | None = earlier
        self._names: Names | None = None
        if isinstance(support, Support):
            watched = replace(in_support or subjects, zoom=self.subjects.zoom)
            training = TrainingSet(support, model, selection, watched, support_region, earlier)
            pool = self.find_videos(unlabelled) if unlabelled else []
            self.taught = Learner(training, ClipLearner(training, pool, names, wanted=bool(head)))
            self.name += "+names" * bool(names and not earlier)
            if not training.has_ranges:  # ranges may be meant for a timeline, which embeds none as a clip
                _ = self.taught.examples
        elif classes:
            labels = split_classes(classes) if isinstance(classes, str) else classes
            descriptions = None if isinstance(names, bool) else names
            self._names = Names(labels, descriptions, machine=model.machine, decoding=model.decoding)
            self.name, self.classes = "names", self._names.classes
            say(*self._names.notes)
        elif not earlier and isinstance(self.checkpoint.record.model, FewShotModel):
            raise UserError(
                f"{self.name} labels by example: give --support DIR, with a folder for each class"
            )
        self.classes = self.taught.classes if self.taught else self.classes
        self.unknown_label = reserved_label(UNKNOWN, self.classes) if unknown else None

    @property
    def has_ranges(self) -> bool:
        """Whether it was taught from marked recordings, and not only from trimmed clips."""
        return bool(self.taught and self.taught.has_ranges)

    @property
    def examples(self) -> Examples:
        """What labels whole clips."""
        if examples := self._taught("label clips by").examples:
            return examples
        raise UserError(f"{self.name} knows one action, {self.classes[0]}; find it with --timeline")

    @cached_property
    def labeller(self) -> Labeller:
        """What `predict` uses."""
        if self._names or (self.taught and self.examples.index.words):
            say(Note("names", "The classes' names count too, so don't compare this with examples alone."))
        if self.taught:
            return self.examples.labeller(self.name, self.extractor, self.unknown_label)
        if self._names:
            return Labeller.of_names(self.name, self._names)
        return Labeller.of_classifier(self.name, self.extractor.embedder, self.classes)

    def predict(self, videos: Video | Iterable[Video], *, fps: float | None = None) -> list[Prediction]:
        """A row for each video, in order. One that can't be read gets a row with an `error`.

        A video is a path, a binary file object, or uint8 RGB frames (T, H, W, 3) at `fps` a second, by
        default 30. A folder stands for the videos below it.
        """
        if self.subjects.tracks or len(self.subjects.regions) > 1:
            raise UserError("a clip gets one label; for several regions or tracks, use --timeline")
        return self.labeller.predict(videos, sole_region(self.subjects), fps)

    def find_videos(self, places: FilePath | Iterable[FilePath], *, digests: bool = True) -> list[Clip]:
        """These files and the videos below these folders, as clips of the region. What is skipped is said."""
        return find_videos(places, sole_region(self.subjects), digests=digests)

    def find(self, video: FilePath) -> Findings:
        """One video's guesses as a record, and each step's probabilities. Cached, it takes no decoding."""
        return self.scanner(cycles=False).findings(as_clip(video))

    def stream(self, fps: float, *, min_length: float = 0, threshold: float = 0) -> EventStream:
        """Finds events in frames that you `push` as they come, `fps` a second."""
        return EventStream(self.scanner(cycles=False), fps, min_length=min_length, threshold=threshold)

    def scanner(self, window: float | None = None, *, cycles: bool = True) -> Scanner:
        """What finds events, by itself: `runner.timeline` hands it to threads or to a cluster."""
        if self._names:
            raise UserError(
                "names alone label only whole clips; to look through recordings, use `runner search`"
            )
        windows, taught = windows_of(window), self.taught
        detector = taught.detector(windows) if taught else None
        windows = detector.windows if detector else windows or _CLASSIFIER_WINDOWS
        if self.subjects.tracks and not windows.is_stream:
            raise UserError(
                "--tracks needs a recogniser that was taught with fast, default or best, and no --window"
            )
        return Scanner(
            self.name,
            self.extractor,
            detector and replace(detector, examples=[]),
            windows,
            replace(self.subjects, zoom=taught.zoom if taught and windows.is_stream else 1),
            taught.cyclic if taught and cycles else (),
            self.examples if taught and not taught.has_ranges and not self.subjects.tracks else None,
            taught.usual_length if taught else 0,
            self.unknown_label,
        )

    def report(self, window: float | None = None) -> Report:
        """How well it does on examples that were left out, and how the recordings' time was taken."""
        return self._taught("report on").report(windows_of(window))

    def trust(self) -> LeaveOneOutReport:
        """How the support's own clips are labelled, when each one's source is left out."""
        return self.examples.leave_one_out()

    def suggest(self, count: int = 5) -> list[str]:
        """The unlabelled videos that would help most if they were labelled, the best first."""
        if not isinstance(self.taught, Learner) or not (clips := self.taught.clips.unlabelled.clips):
            raise UserError("there are no unlabelled clips to suggest")
        return [clips[number].name for number in self.examples.support_set.suggest(min(count, len(clips)))]

    def save(
        self, folder: FilePath, window: float | None = None, *, clips: bool = False, overwrite: bool = False
    ) -> Report:
        """Writes all that was learned, for `Recognizer(model=folder)`, and reports how well it does.

        Args:
            window: watch through windows of this many seconds, each embedded as a clip.
            clips: embed each marked range as a clip, which is slow, but labels trimmed clips best. That is
                also done if this recogniser has labelled clips. Otherwise they are labelled by their streams.
            overwrite: also replace a recogniser whose files were edited.
        """
        taught, windows, folder = self._taught("save"), windows_of(window), Path(folder)
        inputs = {video.path for video in taught.training.videos} if isinstance(taught, Learner) else ()
        refuse_overwriting(folder, inputs, overwrite=overwrite, known=known_files(folder))
        index, examples = taught.for_saving(windows, clips=clips)
        where = {"regions": dict(self.subjects.regions), "tracked": bool(self.subjects.tracks)}
        learned = taught.detector(windows), examples, taught.labels
        saved.save(folder, index.model_copy(update=where), self.checkpoint, *learned, overwrite=overwrite)
        return index.report

    def _taught(self, purpose: str) -> Learner | Saved:
        if not self.taught:
            raise UserError(f"{self.name} wasn't taught from examples, so it has no support set to {purpose}")
        return self.taught
