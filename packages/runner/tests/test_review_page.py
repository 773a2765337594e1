"""The page that `runner review` writes, in real browsers. The app shares all of its editing."""

import json
import random
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

import painted_videos
import vidsample
from review_pages import EVENTS, HEADER, browser_or_skip, page_in, rows_of, write_recordings
from runner.annotations import Event, Record, Watched, overlay, parse_csv, read_ranges
from runner.annotations.items import findings_of, items_of
from runner.annotations.text import clean_label, label_key
from runner.review import write_review

GUESSES = [
    ("a", 1, 3, "walk", "guess"),
    ("a", 3, 5, "sit", "guess"),
    ("a", 6, 8, "walk", "guess"),
    ("b", 1, 2, "unknown", "guess"),
    ("b", 2, 3, "sit", "guess"),
]


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with browser_or_skip(request.param) as browser:
        yield browser


@pytest.fixture
def page(browser, here):
    write_recordings()
    with page_in(browser) as page:
        yield page


def show(page, rows=None, *, file="events.csv", output="review", **options):
    """Open the page of a file of events, with the first event chosen and the video stopped at its start."""
    if rows is not None:
        Path(file).write_text(rows, encoding="utf-8")
    page.open(write_review(file, output, **options).path.absolute().as_uri())
    page.press("[")


def saved(page, path="elsewhere/saved.csv"):
    """Press Save, and put the download at `path`."""
    content = page.tab.downloaded(lambda: page.click("Save CSV"))
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(content)
    return read_ranges(path)


def test_correcting_by_keyboard_alone(page):
    show(page)
    assert page.texts(".row .verdict") == ["20%", "30%", "40%", "80%", "90%"]
    page.press("3 Enter")  # sit becomes walk
    page.press("Enter")  # a class that is named unknown is accepted like any other
    page.press("x")
    page.press("[ ArrowRight ArrowRight i ] Shift+ArrowRight ArrowLeft o")
    page.press("Escape [ n Shift+ArrowRight l")
    page.answer("=new, <i>")
    page.press("Escape ] ArrowLeft p")
    page.answer("peck")
    expected = [
        ("a", 1, 3, "walk", "guess"),
        ("a", 3, 5, "walk", "corrected"),
        ("a", 6, 8, "walk", "deleted"),
        ("b", 0, 1, "=new, <i>", "added"),
        ("b", 1, 2, "unknown", "accepted"),
        ("b", 2.08, 3.96, "sit", "corrected"),
        ("b", 3.96, 3.96, "peck", "added"),
    ]
    assert rows_of(saved(page).records.values()) == expected
    assert ',"\'=new, <i>",' in Path("elsewhere/saved.csv").read_text(encoding="utf-8")
    assert page.text("#reviewed") == "6 of 7 checked"

    show(page, file="elsewhere/saved.csv", output="again")  # the file finds its videos from anywhere
    page.press("Enter")
    assert page.rows() == [("a", 1, 3, "walk", "accepted"), *expected[1:]]


def test_correcting_by_mouse_alone_with_fifteen_labels(page):
    labels = [f"behaviour {letter}" for letter in "abcdefghijklm"]
    show(
        page,
        EVENTS.replace("unknown", "sit")
        + "".join(f"b.avi,{n / 20},{(n + 1) / 20},{label},1,m,\n" for n, label in enumerate(labels)),
    )
    hidden = """[...document.querySelectorAll("button, select")].filter((one) => {
      const { x, y, width, height } = one.getBoundingClientRect();
      const isHit = (dy) => one.contains(document.elementFromPoint(x + width / 2, y + dy));
      return one.checkVisibility() && !one.disabled && ![1, height - 1].every(isHit);
    }).map((one) => one.textContent)"""
    assert page.run(hidden) == []
    assert len(page.texts("#labels button")) == 16

    page.click("Type a label")
    page.click("Cancel", "dialog button")
    page.drag(5, 5.5)
    page.click_time(4, "ruler")
    page.click("Split")
    page.click("Join")
    page.click("Undo")
    page.click("Redo")
    page.click_time(7, times=2)
    page.go(7)
    page.do("back")
    page.do("farForward")
    page.click("End here")
    page.drag(8.5, 9.5)
    page.click("behaviour m", "dialog button")
    page.drag(9, 9.9, "watched")
    assert page.rows()[:5] == [
        ("a", 1, 3, "walk", "guess"),
        ("a", 3, pytest.approx(5.5, abs=0.02), "sit", "corrected"),
        ("a", 6, 7.96, "walk", "corrected"),
        ("a", pytest.approx(8.5, abs=0.02), pytest.approx(9.5, abs=0.02), "behaviour m", "added"),
        ("a", pytest.approx(9, abs=0.02), pytest.approx(9.9, abs=0.02), "", "watched"),
    ]


def test_slips_of_the_hand_change_nothing_else(page):
    show(page)
    page.click("Accept", times=2)
    assert page.rows() == [GUESSES[0], ("a", 3, 5, "sit", "accepted"), *GUESSES[2:]]
    page.press("z [")

    page.run("document.getElementById('filter').focus()")
    page.tab.type("sit")  # S and I are keys of the page too
    page.wait("document.getElementById('filter').value === 'sit'")
    assert (page.texts(".row b"), page.rows()) == (["sit", "sit"], GUESSES)
    page.press("Escape")

    for ending, start in (("o", 8.2), ("Enter", 9)):  # each ends the new event, and leaves the chosen one
        page.go(start)
        page.press("n")
        page.go(start + 0.5)
        page.press(ending)
        page.answer("wa")
    assert page.rows() == sorted([*GUESSES, ("a", 8.2, 8.7, "walk", "added"), ("a", 9, 9.5, "walk", "added")])
    page.press("z z")

    page.click_time(2, times=2)
    page.go(2)
    page.press("s j")
    assert page.rows() == [("a", 1, 3, "walk", "corrected"), *GUESSES[1:]]
    page.press("j")  # the next walk is 3 s away
    assert "3.0 s away" in page.text("#asked")
    page.press("Escape")

    page.click_time(3.5)
    page.click("End here")
    end = pytest.approx(3.5, abs=0.02)
    assert page.rows() == [("a", 1, end, "walk", "corrected"), ("a", end, 5, "sit", "guess"), *GUESSES[2:]]


def test_an_edit_that_covers_many_events_asks_and_can_be_undone_after_a_reload(page):
    checked = "path,start,end,label,probability,status\na #1.mp4,0,1,sit,0.1,unreviewed\n" + "".join(
        f"a #1.mp4,{n},{n + 0.5},walk,0.9,{'accepted' if n < 4 else 'unreviewed'}\n" for n in range(2, 8)
    )
    show(page, checked)
    before = page.rows()
    page.go(9)
    page.press("o")
    assert "2 events that you have checked" in page.text("#asked")
    page.press("Escape")
    assert page.rows() == before
    page.press("o")
    page.click("Replace")
    assert "4 guesses" in page.text("#asked")
    page.click("They are wrong")
    assert page.rows() == [("a", 0, 9, "sit", "corrected")]
    page.reload()
    page.press("z")
    assert page.rows() == before
    page.reload()
    page.press("Shift+Z")
    assert page.rows() == [("a", 0, 9, "sit", "corrected")]


def test_subjects_points_overlaps_and_watched_time_survive_and_have_lanes(page):
    text = (
        "path,start,end,label,subject,status,probability,model,error,cycles\n"
        "a #1.mp4,1,8,sit,ann,unreviewed,0.5,m,,\n"
        "a #1.mp4,2,3,chew,ann,unreviewed,0.6,m,,4\n"
        "a #1.mp4,4,4,peck,ann,unreviewed,0.7,m,,\n"
        "a #1.mp4,1,8,sit,bob,,,,,\n"
        "a #1.mp4,0,9,,bob,watched,,,,\n"
        "a #1.mp4,9,10,,,unreadable,,m,no frames,\n"
    )
    show(page, text)
    assert page.texts("#lanes div")[1:] == ["ann", "", "", "bob", "watched"]
    assert page.run("editor.view.timeline.scene.notices.map((one) => one.text)") == [
        "can't be read: no frames"
    ]
    (given,), (back,) = read_ranges("events.csv").records.values(), page.csv().records.values()
    assert (back.renamed(given.video).events, back.watched) == (given.events, given.watched)
    assert back.unreadable == given.unreadable

    page.press("Enter")  # the long state leaves what happens within it
    page.press("Enter u")
    page.answer("cat")
    (back,) = page.csv().records.values()
    assert [(one.label, one.subject, one.status, one.cycles) for one in back.events] == [
        ("sit", "ann", "accepted", None),
        ("sit", "bob", "", None),
        ("chew", "ann", "accepted", 4),
        ("peck", "cat", "corrected", None),
    ]


def test_marking_time_as_watched_asks_about_the_guesses_in_it(page):
    show(page)
    page.press("Shift+W")
    page.click("They are right")
    accepted = [(*row[:4], "accepted") for row in GUESSES[:3]]
    assert page.rows() == [("a", 0, 10, "", "watched"), *accepted, *GUESSES[3:]]
    page.press("z Escape [ w Shift+ArrowRight Shift+ArrowRight Shift+ArrowRight w Enter")
    assert page.rows() == [("a", 0, 3, "", "watched"), *GUESSES[1:]]


def test_labels_are_text_keep_their_keys_and_are_spelled_one_way(page):
    label = "</script><img src=x onerror=alert(1)> {{ data }}"
    show(page, EVENTS.replace("unknown", label))
    assert label in page.texts(".row b")
    assert page.run("document.querySelectorAll('img').length") == 0
    buttons = page.texts("#labels button")

    page.press("l")
    page.answer("Walk.")
    assert ("a", 3, 5, "walk", "corrected") in page.rows()
    page.press("z x ArrowDown ArrowDown x")  # every sit is deleted
    saved(page)
    show(page, file="elsewhere/saved.csv", output="again")
    assert page.texts("#labels button") == buttons
    page.click("", ".row.deleted")
    page.press("Enter")
    assert ("a", 3, 5, "sit", "accepted") in page.rows()

    names = ["walk", "Sit down", "straße", "ﬁght", "é", "r"]
    typed = ["walk.", " WALK ", "sit_down", "STRASSE", "fight", "e\u0301", "walks", "sit-down", "...", "R"]
    match = f"(one) => dialogs.matchingNames(one, {json.dumps(names)})"
    offered = page.run(f"import('page/dialogs.js').then((dialogs) => {json.dumps(typed)}.map({match}))")
    is_new = [label_key(clean_label(one)) not in map(label_key, names) for one in typed]
    assert [bool(set(one) - set(names)) for one in offered] == is_new


def test_many_videos_can_be_told_apart_and_gone_through_one_by_one(page):
    for cage in ("cage1", "cage2"):
        Path(cage).mkdir()
        painted_videos.write(Path(cage, "video.mp4"), frames=249 + int(cage[-1]))
    rows = (f"cage{1 + n % 2}/video.mp4,{n / 500},{(n + 1) / 500},walk,{n / 5000},m,\n" for n in range(3000))
    show(page, HEADER + "".join(rows))
    assert [row.rpartition(" · ")[2] for row in page.texts(".row .dim")[:2]] == [
        "cage1/video.mp4",
        "cage2/video.mp4",
    ]
    assert len(page.texts(".row")) < 30  # only those in sight
    page.press("Enter")
    page.click("Unchecked only", "label")
    page.click("This video only", "label")
    assert page.run("editor.view.queue.listed.map((one) => one.video + one.status)") == ["1unreviewed"] * 1500
    page.click("Videos")
    assert page.texts("#video-list .verdict") == ["1,499 guesses left", "1,500 guesses left"]


def test_nothing_is_claimed_or_lost_when_a_download_fails(page):
    show(page)
    page.press("Enter")
    whole = page.run("import('page/csv.js').then(({ csvText }) => csvText(editor.work))")
    refuse = "HTMLAnchorElement.prototype.click = () => {}"
    page.run(refuse)
    page.click("Save CSV")
    assert "saved" not in page.text("#toast").lower()

    show(page, EVENTS.replace("0.9", "0.95"))  # another page takes this one's place
    assert page.text("#reviewed") == "0 of 5 checked"
    page.run(refuse)
    page.click("Save as CSV")
    page.reload()
    rescued = page.tab.downloaded(lambda: page.click("Save as CSV"))
    assert rescued.decode() == whole
    Path("rescued.csv").write_bytes(rescued)
    show(page, file="rescued.csv")
    assert page.text("#banners") == ""


def test_corrections_of_format_1_are_offered(page):
    show(page)
    event = {
        "id": 1,
        "video": 0,
        "start": 3,
        "end": 5,
        "label": "walk",
        "probability": 0.2,
        "status": "corrected",
    }
    record = {"unsaved": True, "changes": [[1, event]], "paths": [str(Path("a #1.mp4").absolute())]}
    stored = json.dumps(record | {"page": page.run("location.pathname")})
    page.run(f"localStorage.setItem('fewmotion-review:1', {json.dumps(stored)})")
    page.reload()
    rescued = page.tab.downloaded(lambda: page.click("Save as CSV")).decode("utf-8-sig")
    assert rows_of(parse_csv(rescued).records.values()) == [("a", 3, 5, "walk", "corrected")]


def test_two_folders_are_apart_and_corrections_follow_moved_videos(page):
    show(page, output="ann")
    page.press("Enter")
    show(page, output="bob")
    assert page.text("#reviewed") == "0 of 5 checked"
    page.press("x x ?")
    page.click("Start again")
    page.click("Drop them")
    assert page.rows() == GUESSES

    Path("disk").mkdir()
    for name in ("a #1.mp4", "b.avi"):
        Path(name).rename(Path("disk", name))
    show(page, output="ann", video_folder="disk")
    assert page.text("#reviewed") == "1 of 5 checked"
    assert page.csv().videos[0] == str(Path("disk/a #1.mp4").absolute())


def test_a_renamed_folder_keeps_its_corrections(page):
    show(page)
    page.press("Enter")
    first = page.address
    page.open(Path("review").rename("renamed").absolute().joinpath("index.html").as_uri())
    if "Firefox" in page.run("navigator.userAgent"):  # which keeps a file's storage under its path
        assert "review/index.html, and this browser keeps them" in page.text("#banners")
        Path("renamed").rename("review")
        page.open(first)
    assert page.text("#reviewed") == "1 of 5 checked"


def test_two_tabs_add_to_each_other(page, browser):
    show(page)
    with page_in(browser) as other:
        other.open(page.address)
        other.press("x")
        page.tab.activate()
        page.wait_for_text("#reviewed", "1 of 5")
        page.press("ArrowDown ArrowDown Enter")
    page.reload()
    assert page.text("#reviewed") == "2 of 5 checked"


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(page):
    show(page)
    page.run("Storage.prototype.setItem = () => { throw new Error('full'); }")
    page.press("Enter")
    assert "can't keep your corrections" in page.text("#banners")
    assert ("a", 3, 5, "sit", "accepted") in page.rows()
    page.run("editor.store.keepsAll = true")  # or closing the tab would ask


def test_another_video_of_the_same_name_is_noticed(page):
    Path("study").mkdir()
    Path("a #1.mp4").rename("study/cam.mp4")
    show(page, HEADER + "cam.mp4,3,5,sit,0.2,m,\n", file="study/events.csv", output="study/review")
    address = Path("study").rename("moved").absolute().joinpath("review/index.html").as_uri()
    page.open(address)
    page.wait_for_text("#banners", "Check that it is the same video")
    painted_videos.write(Path("moved/cam.mp4"), frames=150)
    shutil.copytree("moved", "other")
    page.open(Path("other/review/index.html").absolute().as_uri())
    page.wait_for_text("#trouble", "has moved or changed")


def test_an_unreadable_video_is_named_and_its_events_are_kept(page):
    Path("b.avi").write_text("not a video")
    show(page)
    page.press("ArrowDown")
    assert "b.avi can't be read" in page.text("#trouble")
    assert page.rows() == GUESSES


def awkward_videos():
    """Videos on which a browser's clock and ours differ, each with its frames' times in milliseconds."""
    plain, no_b = painted_videos.write(Path("plain.mp4"), frames=100), {"bf": "0"}
    timings = {
        "variable.mkv": [10 * n for n in range(50)] + [500 + 200 * n for n in range(15)],
        "sixty.mp4": [round(n * 1000 / 60) for n in range(65)],
        "late.mp4": [80 + 40 * n for n in range(65)],
    }
    for name, times in timings.items():
        painted_videos.write(
            Path(name),
            options=no_b,
            frames=65,
            milliseconds=times,
            pix_fmt="yuv420p" if "late" in name else "yuv444p",
        )
    painted_videos.remux(plain, Path("cut.mp4"), hide_frames=33)
    painted_videos.write(Path("open.mp4"), options={"x264-params": "open-gop=1"})
    with av.open("plain.mp4") as reader, av.open("pcm.mov", "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        sound = writer.add_stream("pcm_s24le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 32000), np.int32), format="s32", layout="mono")
        silence.sample_rate, silence.pts = 8000, 0
        writer.mux(sound.encode(silence))
        for packet in filter(lambda packet: packet.size, reader.demux(video=0)):
            packet.stream = stream
            writer.mux(packet)
    return ["plain.mp4", *timings, "cut.mp4", "open.mp4", "pcm.mov"]


def test_the_frame_on_screen_is_the_one_at_the_stated_time(page):
    names = awkward_videos()
    show(page, HEADER + "".join(f"{name},0.45,0.9,walk,{n / 10},m,\n" for n, name in enumerate(names)))
    for name in names:
        for keys in ("[", "] ArrowLeft"):
            page.press(keys)
            time = float(page.text("#clock").partition(":")[2])
            frames = vidsample.read_clip(name, vidsample.FrameSkip(1), start=time)
            assert [page.frame_on_screen()] == painted_videos.painted_indices(frames), (name, time)
        page.press("ArrowDown")


def test_of_two_quick_steps_the_second_is_on_screen(page):
    awkward_videos()
    show(page, HEADER + "sixty.mp4,0.45,0.9,walk,0.1,m,\n")
    for frame in range(10, 50):
        page.run(f"""(async () => {{
          editor.player.stopAt({(frame + 2.5) / 60});
          await new Promise((done) => setTimeout(done, {frame % 8}));
          editor.player.stopAt({(frame + 0.5) / 60});
        }})()""")
        assert page.frame_on_screen() == frame


def random_record(rng, *, guesses):
    def stretch():
        start = rng.randrange(120) / 4
        return start, start + rng.choice([0, 0.5, 1, 2, 3, 8])

    subjects = rng.choice([[""], ["ann", "bob"], ["", "ann"]])
    fields = {"origin": "model", "probability": 0.5} if guesses else {}
    statuses = [""] if guesses else ["", "accepted", "corrected", "added"]
    events = {
        Event("v", *stretch(), rng.choice("abc"), rng.choice(subjects), status=rng.choice(statuses), **fields)
        for _ in range(12 if guesses else rng.randrange(6))
    }
    watched = [
        Watched(*stretch(), rng.choice(subjects), status, rng.choice("abc") * (status == "deleted"))
        for status in rng.choices(["watched", "deleted", "assumed"], k=0 if guesses else rng.randrange(4))
    ]
    return Record("v", list(events), watched, duration=100)


def test_the_page_leaves_the_same_guesses_as_the_commands(page):
    rng = random.Random(0)
    pairs = [(random_record(rng, guesses=True), random_record(rng, guesses=False)) for _ in range(300)]
    data = {
        "labels": [],
        "videos": [{}] * len(pairs),
        "marks": [item for number, (_, marks) in enumerate(pairs) for item in items_of(marks, number)],
        "guesses": {number: findings_of(found)["guesses"] for number, (found, _) in enumerate(pairs)},
    }
    show(page)
    items = page.run(f"import('page/work.js').then(({{ Work }}) => new Work({json.dumps(data)}).items)")
    keys = ("video", "start", "end", "label", "subject")
    left = sorted(tuple(map(item.get, keys)) for item in items if item["status"] == "unreviewed")
    assert left == sorted(
        (number, one.start, one.end, one.label, one.subject)
        for number, pair in enumerate(pairs)
        for one in overlay(*pair).guesses
    )


def test_deleting_a_mark_of_an_earlier_review_leaves_a_row_that_undoes_its_teaching(page):
    show(page, "video,start,end,label,status\na #1.mp4,1,3,walk,added\n")
    page.click_time(2)
    page.press("x")
    assert page.rows() == [("a", 1, 3, "walk", "deleted")]
