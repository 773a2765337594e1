"""The version of the features that clip backbones give."""

# Cached features are kept, and saved ones trusted, for as long as this number stays. Raise it with any change
# to the numbers that come from the same video, settings and weights: tests/test_golden_features.py insists.
FEATURES_VERSION = 1
