"""How time and memory grow with the clips: 10,000 HME-Net episodes on synthetic features, on all cores."""

import sys

from measuring import print_table, run

UCF101_TEST_CLIPS = 2745

JOB = """
import sys, torch, fewshot
clips = int(sys.argv[1])
fewshot.evaluate(fewshot.TRX(2048), torch.rand(clips, 8, 2048), torch.arange(clips) % 21)
"""

if __name__ == "__main__":
    runs = (
        (clips, run(sys.executable, "-c", JOB, clips))
        for clips in (UCF101_TEST_CLIPS, 10 * UCF101_TEST_CLIPS)
    )
    print_table(
        ["clips", "seconds", "GB"], ((f"{n:,}", f"{r.seconds:.0f}", f"{r.gigabytes:.1f}") for n, r in runs)
    )
