"""The version of what training computes."""

# Trained models are kept for as long as this number stays. Raise it with any change to the weights that come
# from the same videos, settings and seed: tests/test_golden_training.py insists.
TRAINING_VERSION = 1
# Likewise for the rule that says which of a plugin backbone's layers `backbone_lr` and `freeze_batchnorm`
# apply to. It has a number of its own, so that a change to it retrains no other model.
PLUGIN_LAYERS_VERSION = 2
