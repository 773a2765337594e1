"""Finding events in long recordings, from features at a fixed step. EVENTS.md describes the method.

To learn, `fitting` puts these together: `lanes` groups the labels, `excerpts` reads a sample of the
`recordings`, `reduction` and `context` make the inputs, and `learning` fits each lane's `regression` to its
`targets`, with `transitions`, `likeness`, `trust` and `calibration`. To find events, `detector` scores each
step, and `finder` feeds the scores to `decoding` and `viterbi`.
"""
