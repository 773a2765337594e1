"""Dividing a dataset as lists of classes or of clips say."""

from collections import defaultdict
from dataclasses import replace

from runner.datasets.clip_index import ClipIndex, Entry
from runner.datasets.clips import Dataset, user_path
from runner.datasets.list_files import Line, read_lists
from runner.datasets.published import CLASS_LISTS
from runner.errors import UserError, some
from runner.notes import Note


def apply_lists(dataset: Dataset, splits: str, fold: int | None = None) -> Dataset:
    """Keeps the clips that are listed, themselves or by their class, and gives each its part.

    `splits` is a folder of lists, `ucf101` or `hmdb51`. Where no folder is named for a listed class, as in
    Something-Something, clips are found by their names alone and get their labels from the lists.
    """
    folder = CLASS_LISTS / splits if splits in ("ucf101", "hmdb51") else user_path(splits)
    lists, index = read_lists(folder, fold), ClipIndex(dataset.clips)
    of_class: dict[str, Line] = {}
    entries: list[Entry] = []
    for line in lists.lines:
        if index.is_class(line.text):
            _enter(of_class, index.plain(line.text), line)
        else:
            entries.append(index.parse(line))
    anywhere = not of_class and not any(index.is_class(entry.folder) for entry in entries)
    found = [(entry, index.find(entry, anywhere=anywhere)) for entry in entries]
    missing = dict.fromkeys(entry.line.text for entry, numbers in found if not numbers)
    of_clip = _lines_by_clip([pair for pair in found if pair[1]], index, lists.class_names)

    kept, unlisted, relabelled = [], [], []
    for number, clip in enumerate(dataset.clips):
        class_line = of_class.get(index.plain(clip.label))
        if not (lines := of_clip.get(number) or (class_line and {clip.label: class_line})):
            unlisted.append(clip.name)
            continue
        kept += [replace(clip, label=label, part=line.part) for label, line in lines.items()]
        if len(index.classes) > 1 and clip.label not in lines:
            relabelled.append(f"{clip.name} as {min(lines)}")
    if not kept:
        raise UserError(
            f"no line of the lists matches a video or a class in {dataset.name}. {lists.lines[0].place} reads"
            f"\n  {lists.lines[0].text}\nand the first video is\n  {dataset.clips[0].name}"
        )
    if unlabelled := [clip.name for clip in kept if not clip.label]:
        raise UserError(f"neither a folder nor the lists in {folder} give a class for {some(unlabelled, 4)}")
    dataset = replace(
        dataset, clips=tuple(kept), unlisted=tuple(unlisted), missing=(*dataset.missing, *missing)
    )
    note = Note("labelled-by-lists", "Labelled by the lists, not by their folders")
    return dataset.noting(*lists.notes).naming(note, relabelled)


def _lines_by_clip(
    found: list[tuple[Entry, list[int]]], index: ClipIndex, class_names: list[str]
) -> dict[int, dict[str, Line]]:
    """For each clip that is listed, its label (or labels, in a faulty list) with the line that gives it."""
    entries = [entry for entry, _ in found]
    folders = [entry.folder or index.clips[numbers[0]].label for entry, numbers in found]
    if _folders_are_classes(entries, list(map(index.plain, folders))):
        spellings = dict(index.classes)
        labels = [spellings.setdefault(index.plain(folder), folder) for folder in folders]
    else:
        labels = _named_classes(entries, class_names)
    lines: dict[int, dict[str, Line]] = defaultdict(dict)
    for (entry, numbers), label in zip(found, labels, strict=True):
        for number in numbers:
            _enter(lines[number], label or index.clips[number].label, entry.line)
    return lines


def _folders_are_classes(entries: list[Entry], folders: list[str]) -> bool:
    """Whether the folders divide the clips as the class ids do. Each part may number its classes anew."""
    found = {
        (e.line.part, e.class_id, folder) for e, folder in zip(entries, folders, strict=True) if e.class_id
    }
    ids, names = {one[1] for one in found}, {one[2] for one in found}
    one_id_a_folder = len({one[1:] for one in found}) == len(names)
    one_folder_an_id = len({one[:2] for one in found}) == len(found) or len(ids) == 1
    return one_id_a_folder and one_folder_an_id and "" not in names


def _named_classes(entries: list[Entry], class_names: list[str]) -> list[str]:
    """Each line's class id or, where there is a label map, its name."""
    names = {str(number): name for number, name in enumerate(class_names)}
    if names and (
        entry := next((one for one in entries if one.class_id and one.class_id not in names), None)
    ):
        rule = f"the label map names the classes 0 to {len(names) - 1}"
        raise UserError(f"{entry.line.place}: {rule}, but not {entry.class_id}")
    return [names.get(entry.class_id, entry.class_id) for entry in entries]


def _enter(lines: dict[str, Line], key: str, line: Line) -> None:
    if (first := lines.setdefault(key, line)).part != line.part:
        raise UserError(f"{line.place}: {line.text} is listed for {first.part} too; it may be in one part")
