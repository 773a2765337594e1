"""Finding events in long recordings, from the features of overlapping windows.

`windows` cuts a recording up, `lessons` and `trimmed` turn examples into training targets, `regression`
scores each window, `decoding` turns the scores into events, and `detector` puts these together.
"""
