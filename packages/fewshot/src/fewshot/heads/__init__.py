"""Heads: each scores query clips against a labelled support set."""
