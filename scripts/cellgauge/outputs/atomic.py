"""Outputs appear whole or not at all, and never in the place of an input."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cellgauge.errors import InputError

type PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which takes its place once the block ends without an error."""
    final = Path(path).resolve()
    if final.exists() and not final.is_file():  # such as /dev/stdout, which must not be replaced
        yield Path(path)
        return
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".{uuid.uuid4().hex}.partial")  # another process may be writing the same path
    try:
        yield partial
        partial.replace(final)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def is_among(path: PathLike, files: Iterable[PathLike]) -> bool:
    """Whether writing to `path` would replace one of `files`, however the two are spelt or linked."""
    final = os.path.realpath(path)
    return os.path.isfile(final) and any(os.path.exists(file) and os.path.samefile(final, file) for file in files)


def protect_inputs(inputs: Iterable[PathLike], *outputs: PathLike | None) -> None:
    """Refuse outputs that would replace an input, or each other."""
    inputs, seen = list(inputs), set()
    for output in filter(None, outputs):
        if is_among(output, inputs):
            raise InputError(f"{output}: it is an input too, and would be lost. Choose another output path.")
        if os.path.realpath(output) in seen:
            raise InputError(f"{output}: two outputs have this path, and one would be lost. Choose another for one.")
        seen.add(os.path.realpath(output))
