"""Runs the benchmarks, each in a process of its own: python benchmarks/run.py DATA [NAME...]."""

import subprocess
import sys
from pathlib import Path

from measuring import data_folder

NAMES = [
    "decoding",
    "loading",
    "embedding",
    "heads",
    "episodes",
    "support",
    "training",
    "lite3d_speed",
    "commands",
    "timelines",
    "scale",
]
BY_NAME_ONLY = [
    "recognition",
    "unknown",
    "unknown_gestures",
    "ready_made",
    "events",
]  # these measure accuracy

if __name__ == "__main__":
    data = data_folder()
    if unknown := set(sys.argv[2:]) - {*NAMES, *BY_NAME_ONLY}:
        raise SystemExit(
            f"there is no benchmark {unknown.pop()}; there are: {', '.join([*NAMES, *BY_NAME_ONLY])}"
        )
    for name in sys.argv[2:] or NAMES:
        print(f"\n## {name}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), data], check=True)
