"""The recogniser: what was learned from a support or loaded from a folder, and all that it is asked."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO, Unpack

import numpy as np

import fewshot
import runner
from fewshot.events.windows import Windows
from fewshot.features import parts
from runner.annotations.options import Reading
from runner.datasets.clips import Clip, Region
from runner.datasets.loading import FilePath, load_unlabelled
from runner.datasets.workers import Unreadable
from runner.errors import UserError
from runner.files import refuse_overwriting
from runner.machine import Machine
from runner.models.names import DEFAULT
from runner.models.streaming import Subjects
from runner.models.version import FEATURES_VERSION
from runner.params import Decoding, FewShotModel
from runner.prediction import saved
from runner.prediction.examples import Examples
from runner.prediction.extractor import FeatureExtractor, as_clip
from runner.prediction.index import Index
from runner.prediction.labelling import ClipLearner
from runner.prediction.learner import Learner
from runner.prediction.live import EventStream
from runner.prediction.records import UNKNOWN, LeaveOneOutReport, Prediction, Report, reserved_label
from runner.prediction.saved import Saved
from runner.prediction.scanner import Findings, Scanner
from runner.prediction.settings import Regions, Selection, known_files, sole_region, subjects_of, windows_of
from runner.prediction.support import Place, Support
from runner.progress import say

Video = FilePath | BinaryIO | np.ndarray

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
        subjects, in_support = subjects_of(region, tracks), subjects_of(support_region)
        selection = Selection.of(only, ignore, unmarked)
        if support and not isinstance(support, Support):
            support = Support.load(support, skip_missing=skip_missing, **reading)
        if not isinstance(model, FeatureExtractor):
            model = FeatureExtractor(model, head=head, machine=machine, decoding=decoding)
        if not support and (unlabelled or in_support or selection != Selection() or (model.folder and head)):
            raise UserError(
                "unlabelled clips, a head, a support region and a choice of labels are for learning; "
                "give the support too"
            )
        if model.folder and head:
            raise UserError(f"the head of {model.folder} can't be changed; teach afresh from all the files")
        self.extractor, self.checkpoint = model, model.checkpoint
        earlier = Saved.load(model) if model.folder else None
        self.name = model.folder.resolve().name if model.folder else self.checkpoint.record.name
        self.subjects = subjects or (earlier.subjects() if earlier else Subjects())
        self.taught: Learner | Saved | None = earlier
        self._clips: ClipLearner | None = None
        if isinstance(support, Support):
            selection = earlier.selection_for(selection) if earlier else selection
            clip_region = (
                sole_region(in_support) if in_support else earlier.index.clip_region if earlier else None
            )
            self.taught = Learner(
                support, model, selection, in_support or self.subjects, clip_region, earlier
            )
            self._clips = ClipLearner(self.taught, self.find_videos(unlabelled) if unlabelled else [])
            self._for_clips = bool(head or unlabelled or not self.taught.has_ranges)
            if not self.taught.has_ranges:
                self._clips.examples()
        elif not earlier and isinstance(self.checkpoint.record.model, FewShotModel):
            raise UserError(
                f"{self.name} labels by example: give --support DIR, with a folder for each class"
            )
        self.classes = self.taught.classes if self.taught else self.checkpoint.record.classes
        self.unknown_label = reserved_label(UNKNOWN, self.classes) if unknown else None

    @property
    def has_ranges(self) -> bool:
        """Whether it was taught from marked recordings, and not only from trimmed clips."""
        return bool(self.taught and self.taught.has_ranges)

    @property
    def examples(self) -> Examples:
        """What labels whole clips."""
        if self._clips:
            return self._clips.examples()
        taught = self._taught("label clips by")
        if not isinstance(taught, Saved) or not taught.examples:
            raise UserError(f"{self.name} knows one action, {self.classes[0]}; find it with --timeline")
        return taught.examples

    def predict(self, videos: Video | Iterable[Video], *, fps: float | None = None) -> list[Prediction]:
        """A row for each video, in order. One that can't be read gets a row with an `error`.

        A video is a path, a binary file object, or uint8 RGB frames (T, H, W, 3) at `fps` a second, by
        default 30. A folder stands for the videos below it.
        """
        if self.subjects.tracks or len(self.subjects.regions) > 1:
            raise UserError("a clip gets one label; for several regions or tracks, use --timeline")
        is_frames = isinstance(videos, np.ndarray) and videos.ndim != 5
        rows: list[Prediction] = []
        for is_path, run in groupby([videos] if is_frames else _several(videos), _is_path):
            if is_path:
                rows += self.label_clips(self.find_videos(run))
            else:
                rows += [self._label_source(source, fps) for source in run]
        return rows

    def find_videos(self, places: FilePath | Iterable[FilePath], *, digests: bool = True) -> list[Clip]:
        """These files and the videos below these folders, as clips of the region. What is skipped is said."""
        places = list(_several(places))
        if not all(map(_is_path, places)):
            raise UserError(
                "give the paths of videos or folders; only `predict` takes frames and file objects"
            )
        found = load_unlabelled(places, digests=digests)
        say(*found.notes)
        return [replace(clip, region=sole_region(self.subjects)) for clip in found.clips]

    def label_clips(self, clips: Sequence[Clip]) -> Iterator[Prediction]:
        """A row for each clip."""
        for clip, features in zip(clips, self._embedder().stream(clips), strict=True):
            if isinstance(features, Unreadable):
                yield Prediction(clip.name, self.name, error=features.cause)
            else:
                yield self._prediction(clip.name, features)

    def find(self, video: FilePath) -> Findings:
        """One video's guesses as a record, and each step's probabilities. Cached, it takes no decoding."""
        return self.scanner(cycles=False).findings(as_clip(video))

    def stream(self, fps: float, *, min_length: float = 0, threshold: float = 0) -> EventStream:
        """Finds events in frames that you `push` as they come, `fps` a second."""
        return EventStream(self.scanner(cycles=False), fps, min_length=min_length, threshold=threshold)

    def scanner(self, window: float | None = None, *, cycles: bool = True) -> Scanner:
        """What finds events, by itself: `runner.timeline` hands it to threads or to a cluster."""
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
            self.subjects,
            taught.cyclic if taught and cycles else (),
            self.examples if taught and not taught.has_ranges and not self.subjects.tracks else None,
            taught.usual_length if taught else 0,
            self.unknown_label,
        )

    def report(self, window: float | None = None) -> Report:
        """How well it does on examples that were left out, and how the recordings' time was taken."""
        return self._taught("report on").report(windows_of(window), lambda: self.examples)

    def trust(self) -> LeaveOneOutReport:
        """How the support's own clips are labelled, when each one's source is left out."""
        return self.examples.leave_one_out()

    def suggest(self, count: int = 5) -> list[str]:
        """The unlabelled videos that would help most if they were labelled, the best first."""
        if not self._clips or not (clips := self._clips.unlabelled.clips):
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
        inputs = {take.path for take in taught.videos()} if isinstance(taught, Learner) else ()
        refuse_overwriting(folder, inputs, overwrite=overwrite, known=known_files(folder))
        detector, report = taught.detector(windows), self.report(window)
        if isinstance(taught, Saved):
            examples, index = taught.examples, taught.index
        else:
            assert self._clips
            pool = detector.windows.is_stream and not (
                clips or self._for_clips or False in self._clips.fitted
            )
            examples = self._clips.examples(pool=pool) if self._clips.has_contrast else None
            index = Index(
                release=runner.__version__,
                classes=self.classes,
                cyclic=taught.cyclic,
                examples=examples and examples.index,
                usual_length=taught.usual_length,
                clip_region=taught.clip_region,
                selection=taught.selection,
                clip_features=FEATURES_VERSION,
                stream=self.extractor.watcher.spec if detector.windows.is_stream else None,
                report=report,
                files={},
            )
        index = index.model_copy(
            update={"regions": dict(self.subjects.regions), "tracked": bool(self.subjects.tracks)}
        )
        saved.save(folder, index, self.checkpoint, detector, examples, taught.labels, overwrite=overwrite)
        return report

    def _taught(self, purpose: str) -> Learner | Saved:
        if not self.taught:
            raise UserError(f"{self.name} is a classifier, so it has no support set to {purpose}")
        return self.taught

    def _embedder(self) -> Any:
        return self.examples.embedder(self.extractor) if self.taught else self.extractor.embedder

    def _label_source(self, source: BinaryIO | np.ndarray, fps: float | None) -> Prediction:
        is_frames = isinstance(source, np.ndarray)
        name, embedder = (
            "frames" if is_frames else str(getattr(source, "name", "file object")),
            self._embedder(),
        )
        try:
            features = embedder.of_source(
                source, region=sole_region(self.subjects), fps=fps if is_frames else None
            )
        except UserError as error:
            return Prediction(name, self.name, error=str(error))
        except (TypeError, ValueError) as error:
            raise UserError(str(error)) from error
        return self._prediction(name, features)

    def _prediction(self, video: str, features: fewshot.Features) -> Prediction:
        if self.taught:
            return self.examples.label(video, self.name, features, self.unknown_label)
        chances = dict(
            zip(self.classes, parts(features)[0][0].softmax(dim=0).tolist(), strict=True)
        )  # of logits
        closest = max(chances, key=chances.__getitem__)
        return Prediction(video, self.name, closest, chances[closest], closest, chances)


def _is_path(video: object) -> bool:
    return isinstance(video, str | os.PathLike)


def _several(videos: Any) -> Iterable[Any]:
    """`videos`, or a list of it if it is one path or one file object."""
    return [videos] if _is_path(videos) or hasattr(videos, "read") else videos
