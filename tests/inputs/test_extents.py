"""Rows that are read from their places in the file are those that h5py gives."""

import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import cellgauge
from cellgauge.inputs.extents import Extents
from cellgauge.inputs.formats import open_annotated
from support import real, saved

VALUES = np.arange(1, 601).reshape(100, 6)


@given(
    dtype=st.sampled_from(["<f4", ">f8", "<f2", "<i8", ">u2"]),
    flat=st.booleans(),
    chunk=st.none() | st.integers(1, 100),
    gzip=st.booleans(),
    spans=st.lists(st.tuples(st.integers(0, 110), st.none() | st.integers(0, 110)), min_size=1, max_size=6),
    libver=st.sampled_from(["earliest", "latest"]),
)
def test_any_run_of_rows(dtype, flat, chunk, gzip, spans, libver):
    values = (VALUES[:, 0] if flat else VALUES).astype(dtype)
    packing = {"chunks": (chunk, *values.shape[1:]), "compression": "gzip" if gzip else None} if chunk else {}
    with tempfile.TemporaryDirectory() as folder:
        with h5py.File(path := Path(folder, "x.h5"), "w", libver=libver, rdcc_nbytes=0) as file:
            arrays = [file.create_dataset(name, values.shape, dtype, **packing) for name in "xy"]
            for start in (60, 0, 30):  # out of order, and between another array's
                arrays[0][start : start + 40], arrays[1][start : start + 40] = values[start : start + 40], 0
        with h5py.File(path) as file:
            extents = Extents.of(file["x"])
        for span in (slice(None), *(slice(*span) for span in spans)):
            np.testing.assert_array_equal(extents.read(span), values[span], strict=True)
        runs = [range(100)[slice(*span)] or range(0) for span in spans]
        found = extents.read_runs(*np.array([(run.start, run.stop) for run in runs]).T)
        np.testing.assert_array_equal(found, values[[row for run in runs for row in run]], strict=True)


def test_what_only_hdf5_can_put_together_is_left_to_it():
    with h5py.File("x.h5", "w") as file, h5py.File("offset.h5", "w", userblock_size=512) as offset:
        offset["x"] = file["plain"] = VALUES
        assert Extents.of(file["plain"]) is None
        file.create_dataset("shuffled", data=VALUES, chunks=(9, 6), compression="gzip", shuffle=True)
        file.create_dataset("lzf", data=VALUES, chunks=(9, 6), compression="lzf")
        file.create_dataset("checked", data=VALUES, chunks=(9, 6), fletcher32=True)
        file.create_dataset("tiles", data=VALUES, chunks=(9, 3))
        file.create_dataset("external", data=VALUES, external="values.bin")
        file.create_dataset("unwritten", (9,), float, fillvalue=7)
        file.create_dataset("gaps", (90,), float, chunks=(9,), fillvalue=7)[:20] = 1
        file.create_dataset("unpacked", (9,), "f8", compression="gzip").id.write_direct_chunk((0,), bytes(72), 1)
        layout = h5py.VirtualLayout(VALUES.shape, VALUES.dtype)
        layout[:] = h5py.VirtualSource(file["plain"])
        file.create_virtual_dataset("virtual", layout)
    with h5py.File("x.h5") as file, h5py.File("offset.h5") as offset:
        assert [name for name in file if Extents.of(file[name])] == ["plain"] and not Extents.of(offset["x"])


def test_a_matrix_that_is_a_link_to_another_file():
    cells = real()
    saved(cells, "values.h5ad"), saved(cells[::-1].copy(), "linked.h5ad")
    with h5py.File("linked.h5ad", "r+") as file:
        del file["X/data"]
        file["X/data"] = h5py.ExternalLink("values.h5ad", "X/data")
    found = open_annotated("linked.h5ad").matrix("layers", None, "").data[:]
    np.testing.assert_array_equal(found, sparse.csr_array(cells.X).data)


def test_a_damaged_gzip_chunk_is_named():
    real().write_h5ad("real.h5ad", compression="gzip")
    with h5py.File("real.h5ad") as file:
        place = file["X/data"].id.get_chunk_info(0).byte_offset
    with open("real.h5ad", "r+b") as file:
        file.seek(place + 40), file.write(bytes(20))
    with pytest.raises(cellgauge.InputError, match=r"real\.h5ad: not a whole, readable"):
        cellgauge.differential_expression("real.h5ad")
