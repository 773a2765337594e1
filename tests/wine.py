"""Runs Windows' own Python under Wine, with the Windows wheels of the project's dependencies.

python tests/wine.py -m pytest packages/vidsample

It needs Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32, and micromamba and uv on the PATH. The first
call installs about 2 GB in the user's cache. Wine has Windows' paths, code pages, file locks and process
start-up, but it is not Windows. Tests that need Git, Dask or a browser are skipped.
"""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import platformdirs

ROOT = Path(__file__).parents[1]
HOME = platformdirs.user_cache_path("fewmotion-wine")
PYTHON, PREFIX = HOME / "python", HOME / "prefix"
COMPILER = "x86_64-w64-mingw32-gcc"
WINE = {"WINEPREFIX": str(PREFIX), "WINEDEBUG": "-all"}
WORKAROUNDS = {
    "KMP_AFFINITY": "disabled",  # OpenMP would ask for the NUMA layout, which Wine 8 can't give
    "ONEDNN_MAX_CPU_ISA": "AVX512_CORE_BF16",  # Linux allows AMX only if asked, and Wine never asks
    "MKL_ENABLE_INSTRUCTIONS": "AVX512",
    # Microsoft's C and C++ libraries, which come with Python: with Wine's, an exception in torch frees memory
    # twice. And no debugger after a crash.
    "WINEDLLOVERRIDES": "ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b;winedbg.exe=d",
}
# Extensions written in Rust call ProcessPrng, which Wine 8 lacks. RtlGenRandom does the same job.
RANDOM_BYTES = """
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return RtlGenRandom(data, size); }
"""
# The runner.exe that pip would make.
LAUNCHER = """
import sys, distlib.scripts
distlib.scripts.ScriptMaker(None, sys.prefix).make("runner = runner.cli:main")
"""


def set_up_python() -> None:
    if missing := [name for name in ("wine", COMPILER, "micromamba") if not shutil.which(name)]:
        raise SystemExit(f"install {', '.join(missing)} first: see {__file__}")
    HOME.mkdir(parents=True, exist_ok=True)
    subprocess.run(["wine", "winecfg", "-v", "win10"], env=os.environ | WINE, check=True)
    library = PREFIX / "drive_c/windows/system32/bcryptprimitives.dll"
    subprocess.run([COMPILER, "-shared", "-xc", "-", "-o", library], input=RANDOM_BYTES.encode(), check=True)
    create = ["micromamba", "create", "--yes", "--quiet", "--platform=win-64", "--channel=conda-forge"]
    subprocess.run([*create, "--prefix", PYTHON, "python=3.11"], check=True)


def install_packages() -> None:
    """Installs the dependencies if they have changed, and points Python at the source where it lies."""
    site, lists = PYTHON / "Lib/site-packages", [ROOT / "pyproject.toml", ROOT / "constraints.txt"]
    wanted, installed = b"".join(map(Path.read_bytes, lists)), HOME / "installed"
    if not installed.exists() or installed.read_bytes() != wanted:
        target = ["--python-platform=windows", "--python-version=3.11", "--target", site]
        needs = ["--all-extras", "--requirements", lists[0], "--constraints", lists[1]]
        subprocess.run(["uv", "pip", "install", "--quiet", *target, *needs], check=True)
        run_python(["-c", LAUNCHER])
        installed.write_bytes(wanted)
    sources = "".join(f"Z:{folder}\n" for folder in ROOT.glob("packages/*/src"))
    (site / "fewmotion.pth").write_text(sources, encoding="utf-8")


def run_python(arguments: list[str]) -> int:
    """Its output comes through pipes, since Python under Wine can't start with a Unix file as its output."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with subprocess.Popen(
        ["wine", PYTHON / "python.exe", *arguments],
        env=environment | WINE | WORKAROUNDS,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
    ) as process:
        errors = threading.Thread(target=shutil.copyfileobj, args=(process.stderr, open_raw(2)))
        errors.start()
        shutil.copyfileobj(process.stdout, open_raw(1))
        errors.join()
    return process.returncode


def open_raw(descriptor: int):
    return os.fdopen(descriptor, "wb", buffering=0, closefd=False)


if __name__ == "__main__":
    if not (PYTHON / "python.exe").exists():
        set_up_python()
    install_packages()
    sys.exit(run_python(sys.argv[1:]))
