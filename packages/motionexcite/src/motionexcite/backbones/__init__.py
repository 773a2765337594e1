"""Backbones: each takes uint8 frames and returns named features."""
