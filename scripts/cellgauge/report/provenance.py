"""What a run was made from."""

import hashlib
import os
import platform
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import yaml

from cellgauge import __version__
from cellgauge.outputs.atomic import write_text
from cellgauge.outputs.tables import TABLE_FORMAT
from cellgauge.receipts import lineage

LIBRARIES = {
    "snakemake",
    "anndata",
    "h5py",
    "numpy",
    "scipy",
    "numba",
    "scikit-learn",
    "igraph",
    "leidenalg",
    "scanpy",
    "scib-metrics",
    "pyarrow",
    "pandas",
}
SAMPLES, SAMPLE_BYTES = 16, 2**20


def write_provenance(
    path: str, tables: Iterable[str], config: dict[str, Any], code: str, inputs: Iterable[str]
) -> None:
    """An input's `read` has the digests of the parts of it that the jobs behind `tables` read."""
    files = {file: fingerprint(file) for file in inputs if os.path.isfile(file)}
    for file, read in lineage({}, tables).items():  # this fails if a file has changed since
        if file in files:
            files[file]["read"] = read["parts"]
    installed = {
        name: found.version for name in sorted(LIBRARIES) for found in list(metadata.distributions(name=name))[:1]
    }
    record = {
        "format": TABLE_FORMAT,
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"cellgauge": __version__, "cellgauge_code": code, "python": platform.python_version()} | installed,
        "config": config,
        "inputs": files,
    }
    write_text(path, yaml.safe_dump(record, sort_keys=False, allow_unicode=True))


def fingerprint(path: str) -> dict[str, Any]:
    """A small file's SHA-256; a large one's is of evenly spaced samples, so that the record costs no second read."""
    status, digest = os.stat(path), hashlib.sha256()
    whole = status.st_size <= SAMPLES * SAMPLE_BYTES
    with open(path, "rb") as file:
        for sample in range(SAMPLES):
            if not whole:
                file.seek((status.st_size - SAMPLE_BYTES) * sample // (SAMPLES - 1))
            digest.update(file.read(SAMPLE_BYTES))
    modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds")
    return {"bytes": status.st_size, "modified": modified, "sha256" if whole else "sampled_sha256": digest.hexdigest()}
