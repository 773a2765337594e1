"""Archives: two Dask workers against the local run, and the memory that 10,000 short videos take.

    python benchmarks/archives.py DATA [workers | many]

`workers` watches urfall's falls with `fast` on two cores, each time with an empty cache.
`many` uses a stand-in stream.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import QUICK, data_folder, print_table, seconds

# isort: split
import psutil
import torch
from distributed import Client, LocalCluster

import runner
from runner.prediction.extractor import FeatureExtractor
from runner.prediction.settings import Filters
from runner.prediction.timeline import watch
from runner.progress import silenced
from stand_in_stream import StandInExtractor, blank_video, marked_video

CORES = 2


@contextmanager
def cluster(cache: Path) -> Iterator[tuple[str, list[psutil.Process]]]:
    """A scheduler in this process, and a worker of one thread for each core."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"FEWMOTION_CACHE": str(cache), "OMP_NUM_THREADS": "1", "PYTHONPATH": path}
    with LocalCluster(host="127.0.0.1", dashboard_address=None, n_workers=0, silence_logs=100) as scheduler:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        workers = [psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL) for _ in range(CORES)]
        try:
            with Client(scheduler) as client:
                client.wait_for_workers(CORES, timeout=300)
            yield scheduler.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def against_local(data: Path, scratch: Path) -> None:
    """Both sides have loaded the model on other videos before they are timed."""
    falls, extractor = sorted(data.glob("urfall/fall-*.mp4")), FeatureExtractor("fast")
    marks = scratch / "marks.csv"
    marks.write_text(f"path,start,end,label\n{falls[0]},2.7,3.7,fall\n", encoding="utf-8")
    if QUICK:
        extractor.stream = "motion"
    torch.set_num_threads(CORES)
    recognizer, (warming, videos) = (
        runner.Recognizer(marks, extractor, zoom=1),
        (falls[1:5], falls[5:] or falls[:1]),
    )
    runner.timeline(recognizer, warming)
    found = []
    local = seconds(lambda: found.append(runner.timeline(recognizer, videos)))
    rows = [(f"one process, {CORES} threads", f"{local:.1f}", "1.00x", "")]
    if not QUICK:  # workers take seconds to start
        with cluster(scratch / "workers") as (address, _):
            runner.timeline(recognizer, warming, cluster=address)
            spread = seconds(lambda: found.append(runner.timeline(recognizer, videos, cluster=address)))
        same = "yes" if found[0] == found[1] else "no"
        rows.append((f"{CORES} Dask workers", f"{spread:.1f}", f"{spread / local:.2f}x", same))
    print_table([f"{len(videos)} videos", "seconds", "against local", "the same events"], rows)


def many_videos(scratch: Path, count: int) -> None:
    """This process holds the client and the scheduler."""
    recognizer = runner.Recognizer(marked_video(scratch, 20), StandInExtractor("fast"), zoom=1)
    video, folder = blank_video(scratch / "short.mp4", 8), scratch / "many"
    folder.mkdir()
    for number in range(count):
        shutil.copy(video, folder / f"{number}.mp4")
    rows = []
    with cluster(scratch / "workers") as (address, workers):
        videos, start = recognizer.find_videos(folder, digests=False), time.perf_counter()
        for done, record in enumerate(watch(recognizer, videos, None, Filters(), cluster=address), 1):
            assert len(record.events) == 2, record
            if done in (count // 10, count // 2, count):
                megabytes = (f"{one.memory_info().rss / 1e6:.0f}" for one in (psutil.Process(), workers[0]))
                rows.append((f"{done:,}", f"{time.perf_counter() - start:.1f}", *megabytes))
    print_table(["videos done", "seconds", "client and scheduler, MB", "a worker, MB"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, silenced():
        os.environ["FEWMOTION_CACHE"] = str(Path(folder, "cache"))
        if "many" in sys.argv[2:]:
            many_videos(Path(folder), 10_000)
        else:
            against_local(data_folder(), Path(folder))
