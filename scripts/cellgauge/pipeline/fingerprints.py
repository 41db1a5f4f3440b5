"""A fingerprint of the code behind a stage, so that an edit or an upgrade reruns just the steps that it reaches.

It covers the syntax tree of every module that the stage's function can import, wherever the import stands, and the
version of every library that those modules import. Comments, docstrings and layout do not count.
"""

import ast
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata, util
from pathlib import Path

from cellgauge.hashing import digest, file_digest
from cellgauge.locations import PACKAGE
from cellgauge.outputs.atomic import write_text

#: Looking a module up among all that is installed is slow, so these of ours that differ are written out.
DISTRIBUTIONS = {"sklearn": "scikit-learn", "yaml": "pyyaml"}
#: Files with a module's name and these endings are part of it.
PAGE_PARTS = (".html", ".css", ".js")
_THIS_FILE = file_digest(__file__)


@cache
def code_fingerprint(modules: tuple[str, ...]) -> str:
    """The fingerprint of these modules, by their dotted names, and of all that they import."""
    return _fingerprint(modules, [])


def plugin_fingerprint(paths: Iterable[str]) -> str:
    """The fingerprint of the user's files as they are now, and of all that they import. They have been run."""
    return _fingerprint([], [(Path(path), "") for path in paths])


def _fingerprint(modules: Iterable[str], files: list[tuple[Path, str]]) -> str:
    """`files` are source files, each with the package that its relative imports start from."""
    waiting, seen = [*modules], set[str]()
    parts = {f"python {sys.version_info.major}.{sys.version_info.minor}"}
    while waiting or files:
        if files:
            path, package = files.pop()
            tree_digest, imported = _parsed(path, path.read_bytes(), package)
            templates = [file_digest(template) for template in map(path.with_suffix, PAGE_PARTS) if template.is_file()]
            parts.update([tree_digest, *templates])
            waiting += imported
        elif (module := waiting.pop()) not in seen:
            seen.add(module)
            top, parent = module.partition(".")[0], module.rpartition(".")[0]
            if (folder := _source_folder(top)) is None:
                parts.add(_library_version(top))
                continue
            waiting += [parent] if parent else []
            place = folder.joinpath(*module.split("."))
            candidates = [(place / "__init__.py", module), (place.with_suffix(".py"), parent)]
            files += [(path, package) for path, package in candidates if path.is_file()]
    return digest(sorted(parts))


@cache
def _parsed(path: Path, source: bytes, package: str) -> tuple[str, list[str]]:
    """Parsing our whole package takes half a second, so each result is kept beside that module's bytecode."""
    if not path.is_relative_to(PACKAGE):
        return _parse(source, package)
    kept, version = Path(util.cache_from_source(path)).with_suffix(".json"), digest([source, package, _THIS_FILE])
    with suppress(OSError, ValueError, KeyError):
        return tuple(json.loads(kept.read_bytes())[version])
    parsed = _parse(source, package)
    with suppress(OSError):  # the installation may be read-only
        write_text(kept, json.dumps({version: parsed}))
    return parsed


def _parse(source: bytes, package: str) -> tuple[str, list[str]]:
    """A digest of a module's syntax tree, and every name that it may import as a module."""
    tree, imported = ast.parse(source), []
    for node in _nodes_that_run(tree):
        match node:
            case ast.Import(names=names):
                imported += [alias.name for alias in names]
            case ast.ImportFrom(module=module, names=names, level=level) if package or not level:
                base = util.resolve_name("." * level + (module or ""), package)
                imported += [base, *(f"{base}.{alias.name}" for alias in names)]
            case ast.Call(func=ast.Attribute(attr="import_module") | ast.Name(id="import_module"), args=[name, *_]):
                imported += [name.value] if isinstance(name, ast.Constant) and isinstance(name.value, str) else []
            case ast.Module() | ast.ClassDef() | ast.FunctionDef() if ast.get_docstring(node, clean=False) is not None:
                del node.body[0]
    return digest([ast.dump(tree).encode()]), imported


def _nodes_that_run(tree: ast.AST) -> Iterator[ast.AST]:
    """Every node but those that only a type checker sees."""
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        for_types = isinstance(node, ast.If) and getattr(node.test, "id", None) == "TYPE_CHECKING"
        waiting += node.orelse if isinstance(node, ast.If) and for_types else ast.iter_child_nodes(node)


def _source_folder(top: str) -> Path | None:
    """The folder that holds our package, or a user's module. None for a library, whose version stands for it."""
    if top == PACKAGE.name:
        return PACKAGE.parent
    place = None if top in sys.stdlib_module_names else _find(top)
    return None if place is None or _is_installed(top, place) else place.parent


def _find(top: str) -> Path | None:
    """The file or the folder of a top-level module, without importing it."""
    try:
        spec = util.find_spec(top)
    except ImportError, ValueError:
        return None
    places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    return Path(places[0]) if places and places[0] else None


def _is_installed(top: str, place: Path) -> bool:
    """Whether a module lies where a distribution put it. One that is installed for editing does not."""
    if {"site-packages", "dist-packages"} & {*place.parts}:
        return True
    return any(metadata.distributions(name=DISTRIBUTIONS.get(top, top), path=[str(place.parent)]))


@cache
def _library_version(top: str) -> str:
    if top in sys.stdlib_module_names or _find(top) is None:
        return ""
    found = [*metadata.distributions(name=DISTRIBUTIONS.get(top, top))]
    found = found or [*map(metadata.distribution, metadata.packages_distributions().get(top, []))]
    return f"{top} {found[0].version}" if found else ""
