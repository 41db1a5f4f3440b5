"""What each of the workflow's outputs was made from, so that a result belongs to the content that it came from.

Snakemake goes by dates, which `cp -p` keeps and a further obsm entry changes, and it trusts any file at an output's
path. So a job leaves a receipt for each output: its digest, and those of the parts of the user's files behind it.
The receipts lie beside Snakemake's own records. If those are lost, everything is made again.
"""

import json
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cellgauge.errors import InputError
from cellgauge.hashing import digest, file_digest
from cellgauge.inputs.digests import part_digests
from cellgauge.inputs.reads import Reads, identity, require_unchanged
from cellgauge.outputs.atomic import Inputs, write_text
from cellgauge.outputs.ledger import remove_if_ours

FOLDER = Path(".snakemake/cellgauge")

#: By path: the file's `identity` when it was read, and the digests of its `parts`.
type Lineage = dict[str, dict[str, Any]]


def lineage(reads: Reads, inputs: Iterable[str]) -> Lineage:
    """What a job has read, and what its `inputs` were made from. It is an error if any of that has changed since."""
    found: Lineage = {}
    for path, read in reads.items():
        if isinstance(path, str) and read.identity is not None:
            found[path] = {"identity": read.identity, "parts": _digests(path, read.parts)}
            require_unchanged(path, read.identity)
    for receipt in (_load("receipts", path) for path in inputs):
        for path, read in receipt.get("read", {}).items():
            if not _still_holds(path, read):
                raise InputError(f"{path}: it changed during this run. Run again once it is complete.")
            found[path] = {"identity": identity(path), "parts": found.get(path, {}).get("parts", {}) | read["parts"]}
    return found


def write_receipts(outputs: Iterable[str], read: Lineage, beside: Iterable[str] = ()) -> None:
    """`beside` are files that the job wrote, and that Snakemake does not know of."""
    others = {path: _output_digest(path) for path in beside}
    for path in outputs:
        _save("receipts", path, {"wrote": {path: _output_digest(path)} | others, "read": read})


class Freshness:
    """Judges jobs while a run is planned."""

    def __init__(self, may_write: bool) -> None:
        """A cluster job plans too, but only the main process decides."""
        self._may_write = may_write
        self._verdicts: dict[str, tuple[list[str], set[str]]] = {}

    def of(self, outputs: Sequence[str]) -> tuple[list[str], set[str]]:
        """A job's further inputs, and those of its inputs whose date says nothing.

        A stale job gets a file that has just been written as an input, which is how Snakemake is told to run it.
        """
        if outputs[0] not in self._verdicts:
            stamp, redated = _place("stamps", outputs[0]), set[str]()
            if self._may_write:
                receipts = {path: _load("receipts", path) for path in outputs}
                if any(_is_stale(path, receipt) for path, receipt in receipts.items()):
                    write_text(stamp, uuid.uuid4().hex)
                read = receipts[outputs[0]].get("read", {})
                redated = {path for path, own in read.items() if identity(path) != own["identity"]}
            self._verdicts[outputs[0]] = [str(stamp)] * stamp.exists(), redated
        return self._verdicts[outputs[0]]


def remove_outdated(
    files: Iterable[str], folders: Iterable[str], current: Iterable[str], inputs: Sequence[str]
) -> None:
    """Of `files`, and those directly in `folders`, remove what a job of ours wrote and the run no longer asks for."""
    read = Inputs(inputs)
    listed = [os.path.join(folder, name) for folder in filter(os.path.isdir, folders) for name in os.listdir(folder)]
    for path in {*map(os.path.normpath, [*files, *listed])} - {*map(os.path.normpath, current)}:
        if written := _load("receipts", path).get("wrote", {}).get(path):
            remove_if_ours(path, written, read)


def was_written_by_us(path: str) -> bool:
    return not _is_foreign(path, _load("receipts", path))


def _is_stale(path: str, receipt: Mapping[str, Any]) -> bool:
    if os.path.exists(path) and _is_foreign(path, receipt):
        return True
    return not all(_still_holds(source, read) for source, read in receipt.get("read", {}).items())


def _is_foreign(path: str, receipt: Mapping[str, Any]) -> bool:
    return not receipt or any(_output_digest(own) != written for own, written in receipt["wrote"].items())


def _still_holds(path: str, read: Mapping[str, Any]) -> bool:
    if identity(path) == read["identity"]:
        return True
    try:
        return _digests(path, read["parts"]) == read["parts"]
    except (InputError, OSError):  # the file, or a part of it, is gone
        return False


def _digests(path: str, parts: Iterable[str]) -> dict[str, str]:
    """Each is worked out once for each version of a file, however many jobs read it."""
    version, known = identity(path), _load("digests", path)
    found = known["parts"] if known.get("identity") == version else {}
    if missing := set(parts) - found.keys():
        found |= part_digests(path, missing)
        require_unchanged(path, version)
        _save("digests", path, {"identity": version, "parts": found})
    return {part: found[part] for part in sorted(parts)}


def _output_digest(path: str) -> str:
    """Summaries are large, and only the workflow writes them, so their size will do."""
    if not os.path.isfile(path):
        return ""
    return str(os.path.getsize(path)) if path.endswith(".npz") else file_digest(path)


def _place(kind: str, path: str) -> Path:
    return FOLDER / kind / digest([os.path.normpath(path)])


def _load(kind: str, path: str) -> dict[str, Any]:
    with suppress(FileNotFoundError):
        return json.loads(_place(kind, path).read_bytes())
    return {}


def _save(kind: str, path: str, record: Mapping[str, Any]) -> None:
    write_text(_place(kind, path), json.dumps(record))
