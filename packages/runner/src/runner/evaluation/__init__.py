"""Scoring a model on labelled clips, and showing what it looks at."""
