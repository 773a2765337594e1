"""Hashing source code by what it does, so that a cached result outlives comments and formatting."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from runner.files.digests import digest, file_digest

_OWN_PACKAGES = ("vidsample", "motionexcite", "fewshot", "lite3d", "runner")
_TEMPLATES = (".jinja", ".css", ".js")


def code_digest(*modules: str) -> str:
    """A hash of these modules or packages, which are found without being imported.

    Comments, docstrings and formatting don't count. A user's plugin, named as `module` or `module:Class`,
    counts with all the local modules that it imports, directly or not.
    """
    return digest([_meaning(file) for file in source_files(*modules)])


def source_files(*modules: str) -> list[Path]:
    """The files that `code_digest` hashes. A module that isn't found has none."""
    files: dict[Path, None] = {}
    for module in (name.partition(":")[0] for name in modules):
        if module.partition(".")[0] in _OWN_PACKAGES:
            files |= dict.fromkeys(_own_files(module))
        else:
            files |= dict.fromkeys(_plugin_files(module))
    return list(files)


def _own_files(module: str) -> list[Path]:
    spec = _locate(module)
    if spec is None or spec.origin is None:
        return []
    if not spec.submodule_search_locations:
        return [Path(spec.origin)]
    return sorted(file for file in Path(spec.origin).parent.rglob("*") if file.suffix in (".py", *_TEMPLATES))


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


def _meaning(file: Path) -> str:
    return _syntax_digest(file.read_bytes()) if file.suffix == ".py" else file_digest(file)


@cache
def _syntax_digest(source: bytes) -> str:
    if (tree := _parsed(source)) is None:
        return digest(source.hex())
    for node in _blocks(tree):
        if ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    return digest(ast.unparse(tree))


def _blocks(node: ast.AST) -> Iterator[ast.Module | ast.ClassDef | ast.FunctionDef]:
    """All that may have a docstring. Expressions hold none, and are most of a tree, so they are skipped."""
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
        yield node
    for child in (*getattr(node, "body", ()), *getattr(node, "orelse", ())):
        yield from _blocks(child)


def _parsed(source: bytes) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # importing it will say what is wrong
        return None


plugin_digest = code_digest
