"""Where the workflow's own files are, and a content hash of the code behind each adapter."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
#: Holds workflow/, envs/, config/ and the adapters in scripts/: a folder of the wheel, or the checkout.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]
SNAKEFILE = str(BUNDLE / "workflow/Snakefile")

_IMPORT = re.compile(r"from cellgauge([\w.]*) import (\([^)]*\)|.*)")
_REGISTRY = re.compile(r'registry\.metrics\("(\w+)"\)')


@cache
def code_hash(adapter: str, plugins: tuple[str, ...] = ()) -> str:
    """Of the adapter, all that it can import, and the plugins: an edit reruns just the jobs that it reaches."""
    files, waiting = set(), [BUNDLE / "scripts" / f"{adapter}.py"]
    while waiting:
        if (file := waiting.pop()) not in files:
            files.add(file)
            waiting += _imported(file)
    templates = [page for file in files for page in [file.with_suffix(".html")] if page.is_file()]
    return _digest([*files, *templates, *map(Path, plugins)])


def package_hash() -> str:
    return _digest(PACKAGE.rglob("*.py"))


@cache
def _imported(file: Path) -> list[Path]:
    text = file.read_text(encoding="utf-8")
    modules = [f".{job}.metrics" for job in _REGISTRY.findall(text)]
    for module, names in _IMPORT.findall(text):
        modules += [module, *(f"{module}.{name}" for name in re.findall(r"\b[a-z_]\w*", names))]
    paths = (PACKAGE.joinpath(*module.split(".")) for module in modules if module)
    return [own for path in paths for own in (path.with_suffix(".py"), path / "__init__.py") if own.is_file()]


@cache
def _file_digest(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).digest()


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(sorted(map(_file_digest, files)))).hexdigest()[:16]
