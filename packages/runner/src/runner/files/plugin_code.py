"""Hashing a user's plugin by what it does, so that its results outlive edits to comments and formatting."""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from runner.files.digests import digest, file_digest

_OWN_PACKAGES = ("vidsample", "motionexcite", "fewshot", "lite3d", "runner")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def plugin_digest(plugin: str) -> str:
    """A hash of `module` or `module:Class`, and of all the local modules that it imports, directly or not.

    Nothing is imported for it. Comments, docstrings and formatting don't count, and nor does fewmotion's own
    code, which has version numbers.
    """
    files = _plugin_files(plugin.partition(":")[0])
    return digest([_syntax_digest(file) if file.suffix == ".py" else file_digest(file) for file in files])


def _plugin_files(plugin: str) -> list[Path]:
    """Of installed packages, only the plugin's own is followed: torch is no part of a user's code."""
    found: dict[str, Path] = {}
    waiting, seen = [plugin], set()
    while waiting:
        module = waiting.pop()
        top = module.partition(".")[0]
        if not top or module in seen or top in sys.stdlib_module_names or top in _OWN_PACKAGES:
            continue
        seen.add(module)
        waiting.append(module.rpartition(".")[0])  # importing a.b runs a/__init__.py
        if (spec := _locate(module)) and spec.origin and (file := Path(spec.origin)).is_file():
            installed = {"site-packages", "dist-packages"} & set(file.parts)
            if not installed or top == plugin.partition(".")[0]:
                found[module] = file
                waiting += _imports(file, package=module if file.stem == "__init__" else waiting[-1])
    return [found[module] for module in sorted(found)]


def _locate(module: str) -> ModuleSpec | None:
    """Looks on Python's path, then in the current folder and its folders, which a plugin may add to it."""
    top, *rest = module.split(".")
    try:
        spec = find_spec(top) or PathFinder.find_spec(
            top, [str(Path.cwd()), *sorted(map(str, Path.cwd().glob("*/")))]
        )
    except ValueError:  # __main__, or a module that was made in memory
        return None
    for name in rest:
        spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or ()))
    return spec


def _imports(file: Path, package: str) -> Iterator[str]:
    """Every name that `file` may import as a module, wherever in the file that happens."""
    for node in ast.walk(_parsed(file.read_bytes()) or ast.Module([], [])):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level) if level <= len(package and package.split(".")):
                base = resolve_name("." * level + (module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in names)
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(_, "import_module"),
                [ast.Constant(str(name)), *_],
            ):
                yield package + name if name.startswith(".") else name


def _syntax_digest(file: Path) -> str:
    if (tree := _parsed(source := file.read_bytes())) is None:
        return digest(source.hex())
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
    return digest(ast.unparse(tree))


def _parsed(source: bytes) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # importing it will say what is wrong
        return None
