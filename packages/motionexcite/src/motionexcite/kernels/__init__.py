"""Faster forms of common layers. Each gives the values of the layer that it replaces."""
