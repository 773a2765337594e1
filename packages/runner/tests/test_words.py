import io
import shutil

import pytest
import torch

import fewshot
from runner.datasets.loading import load_unlabelled
from runner.datasets.workers import Unreadable
from runner.errors import UserError
from runner.machine import Machine
from runner.models import words
from runner.models.catalog import open_model
from runner.models.embedding import Embedder
from runner.models.words_texts import PROMPTS, class_texts, readable, split_classes
from tiny_siglip import use_tiny_siglip

CLASSES = ["g01", "JumpRope", "café"]
TEXTS = {"g01": "a hand waves, slowly", "JumpRope": "jump rope", "café": "someone drinks"}


@pytest.fixture
def tiny(here, monkeypatch, tmp_path):
    use_tiny_siglip(monkeypatch, tmp_path / "siglip")


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("JumpRope", "jump rope"),
        ("kick_ball", "kick ball"),
        ("wave2", "wave 2"),
        ("TVWatching", "tv watching"),
    ],
)
def test_a_name_is_read_as_words(label, text):
    assert readable(label) == text


@pytest.mark.parametrize(
    "saved",
    [
        'label,description\ng01,"a hand waves, slowly"\ncafé,someone drinks\n',
        "\ufeffClass;Text\r\nG01 ; a hand  waves, slowly\r\n\r\ncafe\u0301;someone\xa0drinks",
        "My classes\n\ndescription\tlabel\na hand waves, slowly\tg01\nsomeone drinks\tcafé\n"
        "someone drinks\tcafé\n",
    ],
)
def test_descriptions_are_read_as_people_save_them(here, saved):
    (here / "d.csv").write_bytes(saved.encode())
    texts, sentences, notes = class_texts(CLASSES, "d.csv")
    assert texts == TEXTS
    assert sentences["g01"] == [TEXTS["g01"]]
    assert sentences["JumpRope"] == [prompt.format("jump rope") for prompt in PROMPTS]
    assert [note.code for note in notes] == ["no-description"]


def test_whatever_the_descriptions_hold_beyond_the_classes_is_named(here):
    (here / "d.csv").write_text("label,description,who\ng01,a wave,Ann\ng02,a nod,\n", encoding="utf-8")
    notes = {note.code: note for note in class_texts(["g01"], here / "d.csv")[2]}
    assert list(notes) == ["unused-columns", "unused-descriptions"]
    assert "who" in notes["unused-columns"]
    assert "g02" in notes["unused-descriptions"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("label,description\ng01, \n", "line 2: the description of g01 is empty"),
        ("label,description\n,a wave\n", "line 2: the label of 'a wave' is empty"),
        ("label,description\ng01,a\ng01,b\n", "line 3: g01 has two descriptions"),
        ("label,description\ng01,a wave, slowly\n", "line 2: more cells than the header"),
        ("label,description\nswim,a\n", "the descriptions are of swim, but the classes are g01"),
        ("g01,a wave\n", "needs a header row with the columns label and description"),
        ("label,description\ng01," + "a " * 2000, "too long, with 3,999 characters"),
    ],
)
def test_bad_descriptions_are_refused(here, rows, message):
    (here / "d.csv").write_text(rows, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        words.Names(CLASSES, "d.csv")


def test_a_list_of_classes_is_split_and_checked():
    assert split_classes(" dive,  jump rope ,") == ["dive", "jump rope"]
    for text, message in {"dive": "at least two", "dive,,surf": "is empty", "dive,Dive": "twice"}.items():
        with pytest.raises(UserError, match=message):
            split_classes(text)


def test_a_text_beyond_the_models_tokens_or_a_missing_model_is_refused(tiny):
    with pytest.raises(UserError, match="the text for g01 is too long: it has 71 tokens"):
        words.Names(CLASSES, {"g01": "a" * 70})
    shutil.rmtree(words.BACKBONE["weights"])
    with pytest.raises(UserError, match=r"need the model SigLIP 2, but .* does not exist"):
        words.Names(CLASSES)


def test_texts_are_read_once(tiny, monkeypatch):
    first = words.Names(CLASSES, TEXTS).features
    monkeypatch.setattr(words, "SiglipText", None)
    again = words.Names(CLASSES[::-1], TEXTS).features
    torch.testing.assert_close(again, first)
    assert not torch.allclose(first["g01"], first["café"], atol=1e-3)


def test_words_join_a_models_features_without_repeating_its_work(tiny, small_default, videos, monkeypatch):
    (videos / "still" / "broken.mp4").write_bytes(b"no video")
    clips = list(load_unlabelled([videos / "left", videos / "still"]).clips)
    good = [clip for clip in clips if clip.path.stem != "broken"]
    names, visual = words.Names(["left", "still"]), Embedder(open_model("fast"), Machine.choose())
    alone = visual.embed(good).features
    both = names.extend(visual)
    from_file = both.of_source(io.BytesIO(good[0].path.read_bytes()))
    assert sum(isinstance(one, Unreadable) for one in both.stream(clips)) == 1

    monkeypatch.setattr(visual, "encoder", None)
    features = words.extend(visual, names.model).embed(good).features
    torch.testing.assert_close(features, alone | names.embedder.embed(good).features)
    torch.testing.assert_close(from_file["words"], features["words"][:1], atol=0.02, rtol=0)
    labels = [clip.path.parent.name for clip in good]
    assert fewshot.SupportSet(open_model("fast").head, features, labels, names=names.features).name_trust < 1
    assert names.probabilities(features).shape == (8, 2)
