"""A page, opened from disk, in which people watch and correct the events found in their recordings."""

from runner.review.writing import Review, write_review

__all__ = ["Review", "write_review"]
