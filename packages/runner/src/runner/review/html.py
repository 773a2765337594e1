"""The page as one HTML text that holds its data, its style and its scripts, and so needs no network."""

import json
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote

import jinja2


def page_html(data: dict[str, Any], *, served: bool) -> str:
    """The app's page, or without `served` the one that opens from disk."""
    template, style, modules = _sources()
    as_json = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")  # a label may be "</script>"
    return template.render(served=served, data=as_json, style=style, modules=modules)


@cache
def _sources() -> tuple[jinja2.Template, str, str]:
    """A page on disk may not import files, so an import map gives each module as a data URL."""
    texts = {one.name: one.read_text(encoding="utf-8") for one in (files("runner.review") / "page").iterdir()}
    imports = {
        f"page/{name}": "data:text/javascript;charset=utf-8,"
        + quote(f"{text}//# sourceURL={name}", safe=" ,;:=(){}[]/")
        for name, text in sorted(texts.items())
        if name.endswith(".js")
    }
    template = jinja2.Template(texts["index.html"], trim_blocks=True)
    return template, texts["style.css"], json.dumps({"imports": imports}, indent=0)
