"""The cache's size limit, its checksums, and sharing it."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from runner import UserError
from runner.datasets.memo import recall, remember
from runner.files import Cache, cache_dir

pytestmark = pytest.mark.usefixtures("here")


def test_arrays_come_back_as_they_were_and_only_under_the_same_settings():
    arrays = {"b": np.arange(6, dtype=np.float16).reshape(2, 3).T, "a": np.zeros((0, 4), bool)}
    arrays |= {kind: np.array([0, 1, 200]).astype(kind) for kind in ("?", "u1", "i4", "i8", "f4", "f8")}
    arrays["scalar"] = np.array(-2.5)
    Cache("kind", {"size": 1}).write_arrays("video", arrays)
    np.testing.assert_equal(found := Cache("kind", {"size": 1}).read_arrays("video"), arrays)
    assert (found["b"].dtype, found["b"].flags.writeable) == (np.float16, True)
    assert Cache("kind", {"size": 2}).read_arrays("video") is None


def test_the_least_recently_used_go_first_and_no_other_files_ever(monkeypatch):
    monkeypatch.setenv("FEWMOTION_CACHE_GB", "0.001")
    cache = Cache("kind")
    cache.write("favourite", bytes(20_000))
    (own := cache.folder / "holiday.mp4").write_bytes(bytes(2_000_000))
    for number in range(120):
        cache.write(str(number), bytes(20_000))
        for file in cache.folder.iterdir():  # an hour passes
            os.utime(file, (time.time(), file.stat().st_mtime - 3600))
        assert cache.read("favourite")
        assert sum(file.stat().st_size for file in cache.folder.iterdir() if file != own) <= 1_000_000
    kept = [number for number in range(120) if str(number) in cache]
    assert kept == list(range(120 - len(kept), 120))
    assert len(kept) > 40
    assert own.exists()


@pytest.mark.parametrize("limit", ["lots", "0", "-1", "inf", "nan", "2,5"])
def test_a_limit_that_is_no_size_is_refused(monkeypatch, limit):
    monkeypatch.setenv("FEWMOTION_CACHE_GB", limit)
    with pytest.raises(UserError, match="FEWMOTION_CACHE_GB"):
        Cache("kind").write("video", b"features")


def test_an_entry_under_another_name_counts_as_damaged():
    (cache := Cache("kind")).write("one", b"features")
    (file,) = cache.folder.iterdir()
    file.rename(file.with_stem("other"))
    assert cache.read("other") is None


def test_writers_that_share_a_small_cache_read_only_whole_entries(monkeypatch):
    def work(worker):
        for number in range(60):
            name, data = str(number % 20), bytes([number % 20]) * 30_000
            Cache("kind").write(name, data)
            assert Cache("kind").read(name) in (data, None)
            remember(f"{worker}-{number}", [worker, number])

    monkeypatch.setenv("FEWMOTION_CACHE_GB", "0.0004")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    facts = recall(f"{worker}-{number}" for worker in range(4) for number in range(60))
    assert facts
    assert all(key == f"{worker}-{number}" for key, (worker, number) in facts.items())


def test_a_torn_line_in_the_memo_costs_one_fact():
    for number in range(300):
        remember(str(number), {"frames": number})
    file = max(cache_dir().glob("memo/*/*"), key=lambda file: file.stat().st_size)
    file.write_bytes(file.read_bytes()[:-12])
    known = recall(map(str, range(300)))
    assert len(known) == 299
    (lost,) = set(map(str, range(300))) - known.keys()
    remember(lost, "again")
    assert recall([lost, "unknown"]) == {lost: "again"}
