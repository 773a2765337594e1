"""Descriptors of motion, computed from patch tokens and optical flow. Nothing in them is learned."""
