"""Running a command through the user's launcher, and as several processes through torchrun."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence

from runner.datasets.workers import cores
from runner.errors import UserError
from runner.files import digest
from runner.params import Hardware

_LAUNCHED = "FEWMOTION_LAUNCHED"


def is_worker() -> bool:
    """Whether a launcher or torchrun started this process."""
    return _LAUNCHED in os.environ or "LOCAL_RANK" in os.environ


def is_first_process() -> bool:
    """Whether this is the only process, or the first of torchrun's."""
    return os.environ.get("RANK", "0") == "0"


def check_launching(hardware: Hardware) -> None:
    """Raises a UserError if this machine can't start the processes that `hardware` asks for."""
    if sys.platform == "win32" and hardware.processes * hardware.nodes > 1 and not hardware.launcher:
        raise UserError(
            "on Windows, training and evaluation use one process, since torchrun can't start there. "
            "Set hardware.processes and nodes to 1, or run the project in WSL"
        )
    if hardware.launcher and not shutil.which(hardware.launcher[0]):
        raise UserError(f"hardware.launcher: there is no program {hardware.launcher[0]} on the PATH")


def fan_out(arguments: Sequence[str], hardware: Hardware, *, nodes: int = 1) -> int | None:
    """Runs `runner ARGUMENTS` once for each process on `nodes` machines, and returns the exit status.

    Returns None if this process is to do the work itself. The launcher starts all of `hardware.nodes`, so
    work for fewer machines stays on this one.
    """
    if hardware.launcher and nodes == hardware.nodes and not is_worker():
        check_launching(hardware)
        # Through `env`, since a launcher need not pass its own environment on.
        command = [*hardware.launcher, "env", f"{_LAUNCHED}=1", sys.executable, "-m", "runner", *arguments]
        return subprocess.run(command, check=False).returncode
    if hardware.processes * nodes == 1 or "LOCAL_RANK" in os.environ:
        return None
    check_launching(hardware.model_copy(update={"launcher": ()}))
    return _torchrun(arguments, hardware, nodes)


def _torchrun(arguments: Sequence[str], hardware: Hardware, nodes: int) -> int:
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    from runner.machine import Machine

    Machine.choose(hardware).check_processes()
    options = [f"--nnodes={nodes}", f"--nproc-per-node={hardware.processes}"]
    if nodes > 1:
        options += ["--rdzv-backend=c10d", f"--rdzv-endpoint={hardware.rendezvous}"]
        options += [f"--rdzv-id={digest(arguments)}"]
    else:
        options += ["--standalone", "--local-addr=127.0.0.1"]
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cores() // hardware.processes)))
    try:
        run.main([*options, "-m", "runner", *arguments])
    except ChildFailedError:  # the process that failed has said why
        return 1
    return 0
