"""The version of what training computes."""

# Trained models are kept for as long as this number stays. Raise it with any change to the weights that come
# from the same videos, settings and seed: tests/test_golden_training.py insists.
TRAINING_VERSION = 1
