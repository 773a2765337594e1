"""Backbones for long recordings, which describe each tenth of a second once.

`flow` measures motion between frames, `motion` turns it into histograms, `appearance` pools an image model's
patches where things move, and `backbone` puts these together for frames that arrive in batches of any size.
"""
