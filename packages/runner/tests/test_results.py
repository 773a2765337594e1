"""What `runner eval` refuses, leaves out and says."""

import csv
import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from runner.datasets.clips import Clip, Dataset
from runner.datasets.splits import Split
from runner.evaluation import results
from runner.evaluation.pool import load_pool
from runner.evaluation.results import Result
from runner.files import file_digest
from runner.pipeline import stages
from tiny_project import run, write_params

SMALL = ("--way", 3, "--shot", 1, "--episodes", 20)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, demo_videos):
    """A project with a few-shot model that can't learn, and a classifier."""
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("FEWMOTION_CACHE", str(folder / "cache"))
        frozen = {"train": {"lr": 1e-30, "freeze_batchnorm": True}}
        lite = {"task": "supervised", "classes": 2, "split": "sources", "train": {"epochs": 1}}
        workspace = write_params(demo_videos, models={"hme": frozen, "lite": lite})
        stages.preprocess(workspace)
        stages.train(workspace)
    return folder / "models"


@pytest.fixture
def tested(here, demo_videos):
    """Class folders that the few-shot model hasn't seen."""
    return Path(shutil.copytree(demo_videos / "test", "tested"))


@pytest.fixture
def evaluate(cli, trained):
    def call(videos, *options):
        return json.loads(
            cli("eval", "--videos", videos, "--model", trained / "hme", *SMALL, *options, "--json").out
        )

    return call


def test_a_result_of_format_1_opens_whole():
    def holds(whole, part):
        if isinstance(part, dict):  # the record's upgrade switches off the modules that a plugin never had
            return all(
                key == "format" or key in ("me", "ifme") or holds(whole[key], value)
                for key, value in part.items()
            )
        return whole == part

    file = Path(__file__).parent / "format1/result.json"
    assert holds(Result.load(file).model_dump(mode="json"), json.loads(file.read_text()))


def test_copies_count_once(evaluate, tested):
    before = evaluate(tested)
    for clip in list(tested.glob("*/*.mp4")):
        shutil.copy(clip, clip.with_name(f"{clip.stem} copy.mp4"))
    after = evaluate(tested)
    assert after["results"] == before["results"]
    assert any("Copies of one clip" in warning for warning in after["warnings"])


def test_copies_of_training_clips_are_left_out_kept_on_request_or_refused(
    evaluate, cli, trained, tested, demo_videos
):
    clean, label = evaluate(tested), min(tested.iterdir())
    for part in ("train", "val"):
        shutil.copy(min(demo_videos.glob(f"{part}/*/*.mp4")), label / f"{part}.mp4")
    found = evaluate(tested)
    assert (found["results"], found["leaks"]) == (clean["results"], False)
    assert f"so left out (2): {label.name}/train.mp4, {label.name}/val.mp4." in " ".join(found["warnings"])
    assert found["checkpoint"]["trained_on"] is None
    kept = evaluate(tested, "--allow-leaks")
    assert (kept["data"]["clips"], kept["leaks"]) == (clean["data"]["clips"] + 2, True)
    refusal = cli("eval", "--videos", demo_videos / "train", "--model", trained / "hme", *SMALL, status=1).err
    assert "on every test clip" in refusal


def test_a_result_says_that_training_did_nothing_and_that_it_is_of_one_seed(evaluate, cli, trained, tested):
    assert "never beat the starting weights" in " ".join(evaluate(tested)["warnings"])
    assert (
        "One training run, of seed 0"
        in cli("eval", "--videos", tested, "--model", trained / "hme", *SMALL).out
    )


def test_a_model_that_saw_a_benchmarks_labels_says_so(evaluate, tested, monkeypatch):
    monkeypatch.setattr("runner.models.checkpoint.Checkpoint.seen_labels", ["Something-Something"])
    found = evaluate(tested.rename("ssv2"))
    assert found["seen_labels"] == ["Something-Something"]
    assert "trained on the labels of Something-Something" in found["warnings"][0]


def test_only_a_whole_benchmark_counts_as_its_published_split():
    clips = [Clip(Path(name), name, "a", digest=name) for name in "xyz"]
    dataset, split = Dataset("d", tuple(clips), published_split="hmdb51"), Split([], [], clips, "listed")
    assert results.Tested.of(dataset, split, clips, {}).published_split == "hmdb51"
    assert results.Tested.of(dataset, split, clips[1:], {}).published_split is None
    assert results.Tested.of(replace(dataset, missing=("w",)), split, clips, {}).published_split is None


def test_training_that_kept_its_start_or_saw_test_classes_is_warned_of():
    record = Result.load(Path(__file__).parent / "format1/result.json").checkpoint
    start = {"test_classes": {"handling": "keep", "classes": ["golf"]}, "data_notes": ["Left out (1): x."]}
    record.training |= {"kept": {"position": 0}, "warnings": ["Harm."], "started_from": start}
    harm, untrained, copies, classes = results.training_warnings(record)
    assert (harm, copies) == ("Harm.", "In pre-training: Left out (1): x.")
    assert "the untrained network's" in untrained
    assert classes.endswith("too high: golf.")


def test_missing_videos_are_counted(evaluate, tested):
    rows = [f"{clip},{clip.parent.name}" for clip in tested.glob("*/*.mp4")]
    Path("clips.csv").write_text("\n".join(["path,label", *rows, "gone.mp4,a", "lost.mp4,a"]))
    found = evaluate("clips.csv", "--skip-missing")
    assert found["data"]["missing"] == 2
    assert any("missing (2)" in warning for warning in found["warnings"])


def test_a_classifier_never_claims_that_unknown_sources_are_apart(cli, trained, demo_videos):
    for label in json.loads((trained / "lite/model.json").read_text())["classes"]:
        shutil.copytree(next(demo_videos.glob(f"*/{label}")), Path("mine", label))
    arguments = ("eval", "--videos", "mine", "--model", trained / "lite")
    found = json.loads(cli(*arguments, "--json").out)
    assert (found["leaks"], found["data"]["sources_known"]) == (None, False)
    assert "sources unknown" in cli(*arguments).out
    refusal = cli(*arguments, "--seed", 0, "--head", "otam", "--shot", 1, status=1).err
    assert "leave out --shot, --seed, --head" in refusal


def test_ranges_are_scored_and_exported_with_their_times(evaluate, tested):
    files = [min(folder.glob("*.mp4")) for folder in sorted(tested.iterdir())[:3]]
    spans = [("0.0", "0.3"), ("0.3", "0.6")]
    rows = [f"{file.as_posix()},{start},{end},{file.parent.name}" for file in files for start, end in spans]
    Path("spans.csv").write_text("\n".join(["path,start,end,label", *rows]))
    assert evaluate("spans.csv", "--export", "e.csv")["data"]["clips"] == 6
    exported = csv.DictReader(Path("e.csv").read_text().splitlines())
    assert {",".join(row[key] for key in ("video", "start", "end", "label")) for row in exported} == set(rows)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_odd_names_reach_the_terminal_and_the_export_as_text(cli, trained, tested):
    for clip in list(tested.glob("*/*.mp4")):
        clip.rename(clip.with_name(os.fsdecode(b"caf\xe9") + clip.name))
    folder = tested.rename(os.fsdecode(b"\x1b[2J\xc2\x9b"))
    arguments = ("eval", "--videos", folder, "--model", trained / "hme", *SMALL)
    assert r"on \x1b[2J\x9b:" in cli(*arguments, "--export", "e.csv").out
    assert r"caf\xe9" in Path("e.csv").read_text(encoding="utf-8")
    assert cli(*arguments, "--json").out.strip().isprintable()


def test_an_output_replaces_only_an_earlier_one(evaluate, cli, trained, tested):
    Path("mine.csv").write_text(
        text := "\n".join(["path,label", *(f"{c},{c.parent.name}" for c in tested.glob("*/*"))])
    )
    arguments = ("eval", "--model", trained / "hme", *SMALL, "--export", "./mine.csv", "--videos")
    assert "is the input" in cli(*arguments, "mine.csv", status=1).err
    assert "didn't write" in cli(*arguments, tested, status=1).err
    assert "didn't write" in cli("export", trained / "lite", "--output", "mine.csv", status=1).err
    assert Path("mine.csv").read_text() == text
    evaluate(tested, "--export", "mine.csv", "--overwrite")
    assert Path("mine.csv").read_text().startswith("model,shot")
    for episodes in (1, 2):
        evaluate(tested, "--export", "e.csv", "--episodes", episodes)
    assert len(Path("e.csv").read_text().splitlines()) == 1 + 2 * 6


def test_unlabelled_clips_are_of_other_recordings_and_the_result_says_semi_supervised(
    evaluate, cli, trained, tested, demo_videos
):
    for clip in list(tested.glob("*/*.mp4")):
        clip.rename(clip.with_name(f"v_{clip.parent.name}_g0{int(clip.stem) // 2}_c{clip.stem}.mp4"))
    one, label = min(tested.glob("*/*.mp4")), min(tested.iterdir()).name
    others = iter(sorted(demo_videos.glob("val/*/*.mp4")))
    Path("pool").mkdir()
    for name in ("a", "b", "c", f"v_{label}_g07_c01", "v_Other_g00_c01", f"v_{label}_g00_c09"):
        shutil.copy(next(others), f"pool/{name}.mp4")
    shutil.copy(one, "pool/renamed.mp4")
    shutil.copy("pool/a.mp4", "pool/z.mp4")

    plain, found = (evaluate(tested, "--head", "ridge", *more) for more in ((), ("--unlabelled", "pool")))
    assert (plain["unlabelled"], found["unlabelled"]) == (0, 5)
    assert [score["protocol"] for score in found["results"]] == ["source-disjoint"]
    assert found["results"][0]["confusion"] != plain["results"][1]["confusion"]
    said = " ".join(found["warnings"])
    assert "Semi-supervised: the model also saw 5" in said
    assert f"own recordings, so left out (2): renamed.mp4, v_{label}_g00_c09.mp4." in said
    arguments = ("eval", "--videos", tested, "--model", trained / "hme", *SMALL, "--unlabelled")
    assert "give --head ridge" in cli(*arguments, "pool", status=1).err
    assert "at least 2 unlabelled clips" in cli(*arguments, tested, status=1).err


def test_a_pool_loses_clips_that_are_named_after_a_test_source_or_listed_with_one(here):
    names = ["ann_1.mp4", "ann/2.mp4", "listed.mp4", "anne_1.mp4", "bob/ann1.mp4"]
    for name in names:
        (file := Path("pool", name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(name)
    test = Clip(Path("t.mp4"), "t.mp4", "a", source="ann", digest="t")
    listed = replace(test, digest=file_digest(Path("pool/listed.mp4")))
    pool = load_pool("pool", Dataset("d", (test, listed)), [test])
    assert {clip.path.name for clip in pool.clips} == {"anne_1.mp4", "ann1.mp4"}


def test_bad_arguments_are_refused_before_torch_is_imported(tested, trained):
    cases = {
        "no folder": ["--videos", "nowhere"],
        "videos": ["--videos", ""],
        "no trained model": ["--model", "nothing"],
        "nohead": ["--head", "nohead"],
        "takes a folder": ["--unlabelled", "nowhere"],
        "9-way": ["--way", "9"],
        "needs --splits": ["--fold", "2"],
        "leave out --fps": ["--fps", "30"],
        "already exists": ["--export", __file__],
        "is a classifier": ["--model", str(trained / "lite")],
    }
    script = f"""
import sys
from runner import UserError
from runner.cli import app
for message, options in {cases!r}.items():
    try:
        app(["eval", "--videos", "tested", "--shot", "1", *options])
    except UserError as error:
        assert message in str(error), error
    assert "torch" not in sys.modules, options
print("refused")
"""
    assert run(sys.executable, "-c", script).stdout == "refused\n"


def test_a_classifier_with_no_readable_test_clip_gets_one_message(cli, trained):
    for label in json.loads((trained / "lite/model.json").read_text())["classes"]:
        Path("mine", label).mkdir(parents=True)
        for number in range(3):
            Path("mine", label, f"{number}.mp4").write_text(f"{label} {number}")
    refusal = cli("eval", "--videos", "mine", "--model", trained / "lite", "--skip-unreadable", status=1).err
    assert "no test clip of mine can be read" in refusal


def test_scoring_a_saved_recogniser_says_that_its_examples_are_unused(cli, trained, tested):
    shutil.copytree(trained / "hme", "taught")
    Path("taught/recognizer.json").touch()
    assert "not its examples" in cli("eval", "--videos", tested, "--model", "taught", *SMALL).err
