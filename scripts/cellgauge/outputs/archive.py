"""Summaries on disk: .npz with a format number, and no pickle, as the CPU and GPU environments differ."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from cellgauge.errors import InputError
from cellgauge.outputs.atomic import PathLike, atomic

SUMMARY_FORMAT = 1
_PLAIN_FIELDS = "plain_fields"


def save_archive(path: PathLike, fields: Mapping[str, Any]) -> None:
    """Arrays are stored as they are, and all other fields together as JSON."""
    arrays: dict[str, Any] = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in fields.items() if name not in arrays}
    arrays[_PLAIN_FIELDS] = np.array(json.dumps({"format": SUMMARY_FORMAT, **plain}).encode())
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_archive(path: PathLike, skip: tuple[str, ...] = (), part: str = "") -> dict[str, Any]:
    """The saved fields, but for the arrays whose names start with one of `skip`.

    Fields named `<part>/<name>` are a record of their own, which is loaded only when that `part` is asked for.
    """
    with np.load(path) as archive:
        fields: dict[str, Any] = json.loads(archive[_PLAIN_FIELDS].item())
        if fields.pop("format") != SUMMARY_FORMAT:
            raise InputError(f"{path}: this summary is from another release. Delete it, and it will be rebuilt.")
        arrays = {name for name in archive if not name.startswith((_PLAIN_FIELDS, *skip))}
        wanted = [name for name in [*fields, *arrays] if name.rpartition("/")[0] == part]
        return {name.rpartition("/")[2]: archive[name] if name in arrays else fields[name] for name in wanted}
