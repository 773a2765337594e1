"""Writing files safely, naming data and plugins by their content, and the cache."""

from runner.files.cache import Cache, cache_dir, cache_is_optional, read_cached
from runner.files.digests import digest, file_digest
from runner.files.outputs import atomic_output, refuse_overwriting, write_output
from runner.files.plugin_code import plugin_digest
from runner.files.writing import as_text, atomic, write_json, write_text

__all__ = [
    "Cache",
    "as_text",
    "atomic",
    "atomic_output",
    "cache_dir",
    "cache_is_optional",
    "digest",
    "file_digest",
    "plugin_digest",
    "read_cached",
    "refuse_overwriting",
    "write_json",
    "write_output",
    "write_text",
]
