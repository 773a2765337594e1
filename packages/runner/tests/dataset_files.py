"""Files that stand in for videos, where a test decodes nothing."""

from pathlib import Path

from runner.datasets.loading import load_dataset
from runner.params import Data


def make(*names, content=None):
    """Each file holds its own name unless `content` is given, so that no two are copies."""
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        name.write_bytes((content or ascii(name)).encode())


def write(name, text):
    make(name, content=text)


def load(videos="d", **settings):
    return load_dataset(Data(videos=str(videos), **settings))


def labelled(videos="d", **settings):
    """name -> (label, part)"""
    return {clip.name: (clip.label, clip.part) for clip in load(videos, **settings).clips}


def named(dataset, words):
    """All that the one note with these words is about."""
    (note,) = (note for note in dataset.notes if words in note)
    return list(dataset.details[note])
