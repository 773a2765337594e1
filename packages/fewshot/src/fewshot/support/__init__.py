"""Classifying new clips against one fixed support set, and how far to trust the answers."""
