"""How teaching grows with the number of marked ranges: from the CSV to the saved recogniser.

The stream is a stand-in of 768 features a step, so the rows show all but the watching, which is linear.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from measuring import QUICK, print_table, run

# isort: split
import runner
from stand_in_stream import StandInExtractor, marked_video


def teach(marks: Path) -> None:
    """Prints its seconds, without the start-up."""
    extractor, start = StandInExtractor("fast"), time.perf_counter()
    report = runner.Recognizer(marks, extractor, zoom=1).save(marks.with_suffix(""))
    print(time.perf_counter() - start, report.score)


if __name__ == "__main__" and sys.argv[1:2] == ["--teach"]:
    teach(Path(sys.argv[2]))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FEWMOTION_CACHE"] = str(Path(scratch, "cache"))
        rows, first = [], None
        for ranges in (20,) if QUICK else (2_000, 20_000):
            done = run(sys.executable, __file__, "--teach", marked_video(Path(scratch), ranges))
            seconds, score = map(float, done.output.split())
            first = first or seconds
            rows.append(
                (
                    f"{ranges:,}",
                    f"{seconds:.1f}",
                    f"{seconds / first:.1f}x",
                    f"{done.gigabytes:.2f}",
                    f"{score:.0f}",
                )
            )
        print_table(["ranges", "seconds", "against the first", "peak GB", "held-out F1"], rows)
