"""The page in which people mark and correct events: served as an app, or written to open from disk."""

from runner.review.writing import Review, write_review

__all__ = ["Review", "write_review"]
