"""Running a command as several processes, through torchrun."""

import os
import subprocess
import sys
from collections.abc import Sequence

from runner.datasets.workers import cores
from runner.files import digest
from runner.params import Hardware

_LAUNCHED = "FEWMOTION_LAUNCHED"


def fan_out(arguments: Sequence[str], hardware: Hardware, *, nodes: int = 1) -> int | None:
    """Runs `runner ARGUMENTS` once for each process, and gives the exit status. None: do the work here."""
    if hardware.processes * nodes == 1 or "LOCAL_RANK" in os.environ:
        return None
    if nodes > 1 and hardware.launcher and _LAUNCHED not in os.environ:
        command = [*hardware.launcher, sys.executable, "-m", "runner", *arguments]
        return subprocess.run(command, env=os.environ | {_LAUNCHED: "1"}, check=False).returncode
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    meeting = ["--standalone", "--local-addr=127.0.0.1"]
    if nodes > 1:
        meeting = [
            "--rdzv-backend=c10d",
            f"--rdzv-endpoint={hardware.rendezvous}",
            f"--rdzv-id={digest(arguments)}",
        ]
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cores() // hardware.processes)))
    try:
        run.main(
            [
                f"--nnodes={nodes}",
                f"--nproc-per-node={hardware.processes}",
                *meeting,
                "-m",
                "runner",
                *arguments,
            ]
        )
    except ChildFailedError:  # the process that failed has said why
        return 1
    return 0
