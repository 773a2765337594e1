"""A fitted support set of clips, with the clips' names."""

from dataclasses import dataclass

import fewshot
from runner.prediction.records import Trust


@dataclass(frozen=True)
class Examples:
    """What labels whole clips. `names` has an entry for each clip of `support_set`."""

    support_set: fewshot.SupportSet
    names: list[str]
    knows_sources: bool

    def trust(self) -> Trust:
        """How the clips are labelled when each one's source is left out."""
        classes, counts = self.support_set.classes, self.support_set.held_out_confusion().tolist()
        right = {label: counts[n][n] for n, label in enumerate(classes)}
        checked = {label: sum(row) for label, row in zip(classes, counts, strict=True)}
        confusions = [
            (true, given, times)
            for true, row in zip(classes, counts, strict=True)
            for given, times in zip(classes, row, strict=True)
            if times and given != true
        ]
        clips = sum(checked.values())
        return Trust(
            accuracy=100 * sum(right.values()) / clips if clips else None,
            clips=clips,
            confusions=sorted(confusions, key=lambda confusion: -confusion[2]),
            unchecked=[label for label in classes if not checked[label]],
            knows_sources=self.knows_sources,
            by_class={label: 100 * right[label] / checked[label] for label in classes if checked[label]},
        )
