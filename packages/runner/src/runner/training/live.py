"""Learning curves that can be watched while a run goes on, through DVCLive."""

from pathlib import Path
from typing import Any, Self

from runner.notes import Note
from runner.progress import say


class LiveCurves:
    """Writes report.html, metrics.json and a table for each curve to `folder`. With None, it does nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._live, self._written = None, 0
        if folder:
            from dvclive import Live
            from scmrepo.exceptions import SCMError

            try:
                # By default, DVCLive would also edit the project's dvc.yaml and commit an experiment.
                self._live = Live(str(folder), report="html", save_dvc_exp=False, dvcyaml=None)
            except SCMError as error:
                text = f"There are no live curves, since DVCLive needs a first Git commit ({error})."
                say(Note("no-live-curves", text))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.end()

    def update(self, curve: list[dict[str, Any]]) -> None:
        """Adds the validations of `curve` that aren't written yet. DVCLive's step is their position."""
        if not self._live:
            return
        for point in curve[self._written :]:
            self._live.step = point["position"]
            self._live.log_metric("validation/accuracy", point["accuracy"])
            if point["loss"] is not None:
                self._live.log_metric("train/loss", point["loss"])
            for name, value in point.get("terms", {}).items():
                self._live.log_metric(f"train/{name}", value)
        self._written = len(curve)
        self._live.sync()
