"""Runs the benchmarks, each in a process of its own: python benchmarks/run.py DATA [NAME...]."""

import subprocess
import sys
from pathlib import Path

from measuring import data_folder

NAMES = [
    *("commands", "timelines", "teaching", "scoring", "annotating", "archives", "workers"),
    *("episodes", "heads", "support", "scale", "embedding", "siglip", "training", "adapters", "lite3d_speed"),
    *("decoding", "stream_reading", "loading", "gpu"),
]
# These measure accuracy, and take longer.
BY_NAME_ONLY = [
    *("events", "splices", "small_subjects", "live", "browser_frames"),
    *("recognition", "names", "search", "unknown", "ready_made"),
]

if __name__ == "__main__":
    data = data_folder()
    if unknown := set(sys.argv[2:]) - {*NAMES, *BY_NAME_ONLY}:
        raise SystemExit(
            f"there is no benchmark {unknown.pop()}; there are: {', '.join([*NAMES, *BY_NAME_ONLY])}"
        )
    for name in sys.argv[2:] or NAMES:
        print(f"\n## {name}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), data], check=True)
