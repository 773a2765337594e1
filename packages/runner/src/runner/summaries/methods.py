"""A paragraph for a paper's methods, made of what the records and the agreement show."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from runner import __version__
from runner.annotations.intervals import inside, total
from runner.annotations.record import VIDEO_END, Record
from runner.annotations.unmarked import TimeSplit, split_time
from runner.errors import counted
from runner.summaries.coverage import Coverage, coverages

if TYPE_CHECKING:
    from runner.summaries.agreement import Agreement
    from runner.summaries.statistics import Estimate


def methods_paragraph(
    records: Iterable[Record],
    *,
    model: str = "",
    taught: Sequence[Record] = (),
    agreement: "Agreement | None" = None,
    split: Callable[[Record], TimeSplit] = split_time,
    clips: Mapping[str, int] | None = None,
    version: str = __version__,
) -> str:
    """How `records` were scored. It states only what it is given, so a part that is missing has no sentence.

    Args:
        model: its name; by default as the records have it.
        taught: the records that the model was taught from, and `split` how each one's time was taken.
        clips: how many trimmed clips of each label it was taught from.
        agreement: of the model with a person.
        version: of fewmotion.
    """
    records = list(records)
    covered = [one for record in records for one in coverages(record)]
    models = [model] if model else sorted({record.model for record in records} - {""})
    labels = sorted({event.label for one in covered for event in one.events} - {"unknown"})
    lengths = [record.duration for record in records if record.duration]
    videos = counted(len(records), "video") + f" ({_time(sum(lengths))} in all)" * (
        len(lengths) == len(records) > 0
    )
    what = f"Behaviour ({_listed(labels)})" if labels else "Behaviour"
    if by_model := bool(models) or any(record.guesses for record in records):
        using = f", using the model{'s' * (len(models) > 1)} {_listed(models)}" if models else ""
        sentences = [f"{what} was scored automatically in {videos} with fewmotion {version}{using}."]
    else:
        sentences = [f"{what} was scored by hand in {videos}, and summarised with fewmotion {version}."]
    sentences += [
        _teaching([split(one) for one in taught if one.seen_by_person], clips or {}),
        _checking(covered) * by_model,
        _unreadable(covered),
    ]
    return " ".join(filter(None, [*sentences, *(_agreement(agreement) if agreement else ())]))


def _teaching(splits: Sequence[TimeSplit], clips: Mapping[str, int]) -> str:
    def amount(examples: Mapping[str, int], noun: str) -> str:
        each = _listed([f"{count:,} of {label}" for label, count in sorted(examples.items())])
        return f"{counted(sum(examples.values()), noun)} ({each})"

    sources = [amount(clips, "trimmed clip")] if clips else []
    if marks := Counter(mark.label for split in splits for mark in split.marks):
        action, background = (sum(split.seconds[part] for split in splits) for part in (0, 1))
        time = (
            f", which gave {_time(action)} of behaviour and {_time(background)} of background"
            if action + background < VIDEO_END
            else ""
        )
        sources.append(f"{amount(marks, 'marked event')} in {counted(len(splits), 'video')}{time}")
    return f"The model was taught from {_listed(sources)}." if sources else ""


def _checking(covered: Sequence[Coverage]) -> str:
    events = [event for one in covered for event in one.events]
    records = {one.record.video: one.record for one in covered}.values()
    marks = sum(not event.is_guess for event in events)
    rejected = sum(span.status == "deleted" for record in records for span in record.watched)
    if not marks and not rejected:
        return f"The {counted(len(events), 'event')} that it found were not corrected by hand."
    deleted = f", and rejected {counted(rejected, 'further event')}" * bool(rejected)
    return f"A person marked or checked {marks:,} of the {counted(len(events), 'event')} reported{deleted}."


def _unreadable(covered: Sequence[Coverage]) -> str:
    lost = {
        one.record.video: total(inside(0, one.record.last_time, one.unreadable))
        for one in covered
        if one.unreadable
    }
    amount = f"{_time(sum(lost.values()))} of " * all(lost.values())
    return (
        f"Footage that could not be read ({amount}{counted(len(lost), 'video')}) was left out."
        if lost
        else ""
    )


def _agreement(compared: "Agreement") -> Iterable[str]:
    yield (
        f"The model's events were compared with a person's scoring of {_time(compared.seconds)} in"
        f" {counted(compared.videos, 'video')} ({counted(compared.events, 'event')})."
    )
    if compared.kappa:
        yield f"Cohen's kappa over intervals of 0.1 s was {_estimate(compared.kappa)}."
    if compared.f1 is not None:
        overlap = f"at an intersection over union of {compared.overlap:g}"
        yield f"The F1 score of events was {compared.f1:.0f}%, {overlap}."
    if (late := compared.onsets) and late.sd is not None:
        yield (
            f"The onsets of the {late.n:,} matched events differed from the person's by"
            f" {_estimate(late.bias, ' s')} on average, where positive is later, with a standard deviation of"
            f" {late.sd:.2f} s."
        )
    measures = {
        "counts": [(label, one.counts.icc) for label, one in compared.labels.items()],
        "total durations": [
            (label, one.seconds.icc) for label, one in compared.labels.items() if one.seconds
        ],
    }
    for measure, estimates in measures.items():
        if each := [f"{_estimate(icc)} for {label}" for label, icc in estimates if icc]:
            yield f"Between videos, the intraclass correlation, ICC(2,1), of {measure} was {_listed(each)}."


def _estimate(estimate: "Estimate", unit: str = "") -> str:
    value, _, interval = estimate.text().partition(" (")
    return value + unit + f" (95% CI {interval}" * bool(interval)


def _time(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 120 else f"{seconds:.0f} s"


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
