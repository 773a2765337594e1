"""Moved to runner.files.plugins."""

from runner.files.plugins import describe_failure as describe_failure
