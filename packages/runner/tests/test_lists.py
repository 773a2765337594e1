"""Split lists, in the shapes that the benchmarks and their toolkits distribute."""

import re

import pytest

from dataset_files import labelled, load, make, named, write
from runner import UserError


def lists(**texts):
    for name, text in texts.items():
        write("s/" + (name.replace("_dot_", ".") if "_dot_" in name else f"{name}.txt"), text)


@pytest.mark.parametrize(
    ("texts", "parts"),
    [
        ({"train": "\ufeffAir_drumming\r\n\r\n", "test": "kick"}, "train train test"),
        ({"trainlist03": "air drumming/-a\nair drumming/b 2", "vallist03": "kick/c"}, "train train val"),
        (
            {
                "trainlist01": "air drumming/-a.avi 1\r\nkick/c.avi 2\r\n",
                "testlist01": "air drumming/b 2.avi\r\n",
                "testlist02": "kick/c.avi",
                "classInd": "1 air drumming",
            },
            "train test train",
        ),
        (
            {
                "train_few_shot": "train0//videos/air_drumming/-a.avi\ntrain0//videos/air_drumming/b 2.avi",
                "test_few_shot": "test0//videos/kick/c.avi",
            },
            "train train test",
        ),
        (
            {
                "air_drumming_test_split1": "-a.avi 1 \nb 2.avi 2 \n",
                "kick_test_split1": "c.avi 1 \n",
                "kick_ball_test_split1": "c.avi 0 \n",
                "kick_test_split2": "c.avi 2 \n",
            },
            "train test train",
        ),
        (
            {
                "ucf101_train_split_1_rawframes": "air drumming/-a 165 0\nkick/c 90 1",
                "ucf101_val_split_1_rawframes": "air drumming/b 2 70 0",
            },
            "train test train",
        ),
    ],
    ids=["classes", "TRX", "UCF101", "MoLo", "HMDB51", "mmaction2"],
)
def test_lists_divide_class_folders(here, texts, parts):
    make(
        "d/air drumming/-a.avi", "d/air drumming/b 2.avi", "d/kick/c.avi", "d/kick_ball/c.avi", "s/readme.txt"
    )
    lists(**texts)
    dataset = load(splits="s")
    assert [clip.label for clip in dataset.clips] == ["air drumming", "air drumming", "kick"]
    assert [clip.part for clip in dataset.clips] == parts.split()
    assert named(dataset, "In no list") == ["kick_ball/c.avi"]
    assert not any("among the lists" in note for note in dataset.notes)


@pytest.mark.parametrize("place", ["d/{}.webm", "d/20bn-something-something-v2/{}.webm", "d/{}/00001.jpg"])
@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (
            {"train_dot_list": "Lifting it/101", "test_dot_list": "Dropping it/102"},
            ["Lifting it", "Dropping it"],
        ),
        ({"trainlist07": "train0/101", "testlist07": "test0/102"}, ["train0", "test0"]),
        ({"train": "101.webm 0", "test": "102.webm 1"}, ["0", "1"]),
        (
            {"train": "videos/101 48 1", "test": "videos/102 36 0", "label_map": "Drop\nLift"},
            ["Lift", "Drop"],
        ),
    ],
)
def test_a_flat_folder_gets_its_labels_from_the_lists(here, place, texts, labels):
    make(*(place.format(number).replace("00001", frame) for number in (101, 102, 1010) for frame in "12"))
    lists(**texts)
    assert list(labelled(splits="s").values()) == list(zip(labels, ["train", "test"], strict=True))


def test_kinetics_is_matched_by_its_ids_and_missing_videos_are_counted(here):
    make(
        "d/train/-n5SQx38lno_000042_000052.mp4",
        "d/val/jW43-OT-BuI.mp4",
        "d/val/mK7X8rDHU58_000001_000011.mp4",
    )
    lists(
        trainlist03="air drumming/-n5SQx38lno_000042_000052\nair drumming/mK7X8rDHU58_000057_000067",
        testlist03="unboxing/jW43-OT-BuI_000329_000339",
    )
    with pytest.raises(UserError, match=r"(?s)not found in d \(1\): air drumming/mK7X.*skip_missing"):
        load(splits="s")
    dataset = load(splits="s", skip_missing=True)
    assert [(clip.label, clip.part) for clip in dataset.clips] == [
        ("air drumming", "train"),
        ("unboxing", "test"),
    ]
    assert named(dataset, "missing") == ["air drumming/mK7X8rDHU58_000057_000067"]


def test_a_kinetics_class_may_be_spelled_otherwise_than_its_folder(here):
    make("d/unboxing/jW43-OT-BuI_000329_000339.mp4", "d/passing_not_in_game/mK7X8rDHU58_000057_000067.mp4")
    lists(train="unboxing/jW43-OT-BuI_000329_000339\npassing (not in game)/mK7X8rDHU58_000057_000067")
    assert [label for label, _ in labelled(splits="s").values()] == ["passing (not in game)", "unboxing"]


def test_a_missing_clip_is_not_taken_from_another_class(here):
    make("d/run/00.mp4", "d/sit/01.mp4")
    lists(train="run/00\nrun/01\nwalk/01")
    assert load(splits="s", skip_missing=True).missing == ("run/01", "walk/01")


def test_a_name_may_hold_a_dot_and_one_of_two_types_is_taken(here):
    make("d/run/take.v2.avi", "d/run/b.avi", "d/run/b.mp4", "d/run/c.avi", "d/run/c.mp4")
    lists(train="run/take.v2\nrun/b.mp4\nrun/c")
    assert named(load(splits="s"), "In no list") == ["run/b.avi", "run/c.mp4"]


def test_class_numbers_win_over_folders_that_are_no_classes(here):
    make("d/monday/a.mp4", "d/tuesday/a.mp4", "d/friday/a.mp4")
    lists(train="monday/a.mp4 0\ntuesday/a.mp4 0\nfriday/a.mp4 1")
    assert [label for label, _ in labelled(splits="s").values()] == ["1", "0", "0"]
    assert named(load(splits="s"), "Labelled by the lists")[0] == "friday/a.mp4 as 1"


def test_a_fold_is_chosen_and_other_files_are_named(here):
    make("d/run/a.mp4", "d/sit/b.mp4")
    lists(trainlist01="run", testlist01="sit", trainlist02="sit", testlist02="run", tets="walk")
    dataset = load(splits="s", fold=2)
    assert [clip.part for clip in dataset.clips] == ["test", "train"]
    assert "Files among the lists that are not used: tets.txt." in dataset.notes


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (
            {"train": "\nLifting/77"},
            "train.txt, line 2 reads\n  Lifting/77\nand the first video is\n  run/a.mp4",
        ),
        ({"train": "run", "test": "\n"}, "test.txt is empty"),
        ({"train": "run", "test": "Run"}, "listed for test too"),
        ({"train": "run/a", "test": "run/a.mp4"}, "listed for test too"),
        ({"train": "a.mp4 0"}, "a.mp4 0 could be any of"),
        ({"train": "run", "training": "sit"}, "list the same part"),
        ({"k400_train_list": "run", "ssv2_train_list": "sit"}, "lists of several splits"),
        ({"run_test_split1": "a.mp4 3"}, "line 1: expected a video and 1 (train), 2 (test) or 0"),
        ({"train": "run/a.mp4 0\nsit/a.mp4 0\nsit/b.mp4 2", "label_map": "x\ny"}, "0 to 1, but not 2"),
    ],
)
def test_faulty_lists_name_the_cause(here, texts, message):
    make("d/run/a.mp4", "d/sit/a.mp4", "d/sit/b.mp4")
    lists(**texts)
    with pytest.raises(UserError, match=re.escape(message)):
        load(splits="s")
