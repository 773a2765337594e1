"""What it costs to start decoding workers afresh, as every platform can, against forking them.

python benchmarks/workers.py DATA

Each rival is a whole run of `runner predict --model fast` on 20 short videos, with an empty cache.
"""

import multiprocessing
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import QUICK, data_folder, print_table, run


class Forked:
    """Stands in for `subprocess.Popen`: a fork of this process runs the worker's loop."""

    def __init__(self, *_: object, **__: object) -> None:
        from runner.datasets.worker_process import serve

        (requests, to_worker), (from_worker, replies) = os.pipe(), os.pipe()

        def work() -> None:
            os.dup2(requests, 0)
            os.dup2(replies, 1)
            os.close(to_worker)
            serve()

        self.process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        self.process.start()
        os.close(requests)
        os.close(replies)
        self.stdin, self.stdout = os.fdopen(to_worker, "wb"), os.fdopen(from_worker, "rb")
        self.kill = self.process.kill

    def poll(self) -> int | None:
        return self.process.exitcode

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.process.join()


def main(data: Path) -> None:
    from stand_in_data import stand_in_model

    videos, rows = sorted(data.glob("urfall/fall-*.mp4"))[-20:], []
    with TemporaryDirectory() as scratch:
        model, backbone = Path(scratch, "falls"), stand_in_model(Path(scratch, "small")) if QUICK else "fast"
        run("runner", "teach", "--support", data / "urfall/teach.csv", "--model", backbone, "--output", model)
        best = {}
        for number, how in enumerate(["forked", "spawned"] * (1 if QUICK else 2)):
            os.environ["FEWMOTION_CACHE"] = f"{scratch}/cache-{number}"
            one = run(
                sys.executable, __file__, how, "predict", "--model", model, *videos, "--timeline", "--csv"
            )
            best[how] = min(best.get(how, one), one, key=lambda done: done.seconds)
        assert best["forked"].output == best["spawned"].output
    for how, one in best.items():
        rows.append(
            [how, f"{one.seconds:.1f}", f"{one.seconds / best['forked'].seconds:.2f}", f"{one.gigabytes:.2f}"]
        )
    print_table(["workers", "seconds", "against forked", "GB"], rows)


if __name__ == "__main__":
    if sys.argv[1] in ("forked", "spawned"):
        from types import SimpleNamespace

        from runner import cli
        from runner.datasets import worker_process

        if sys.argv.pop(1) == "forked":
            worker_process.subprocess = SimpleNamespace(Popen=Forked, PIPE=None)
        cli.main()
    main(data_folder())
