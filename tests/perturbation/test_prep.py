import os
import shutil
import tarfile
from pathlib import Path

import anndata
import numpy as np
import pyarrow as pa
import pytest

import peers
from cellgauge import InputError
from cellgauge.cli.main import main
from support import assert_near, predicted, real, results, run, saved


def unpack(path):
    with tarfile.open(path, "r:") as archive:
        assert archive.getnames() == ["pred.h5ad.zst", "watermark.txt"]
        Path("unpacked.h5ad").write_bytes(
            pa.CompressedInputStream(pa.BufferReader(archive.extractfile("pred.h5ad.zst").read()), "zstd").read()
        )
        return anndata.read_h5ad("unpacked.h5ad"), archive.extractfile("watermark.txt").read()


@pytest.fixture
def flags():
    adata = predicted()
    adata.obs["line"] = np.where(np.arange(adata.n_obs) % 2, "a", "b")
    Path("genes.csv").write_text("\n".join(adata.var_names[::-1]))
    return ["prep", "-i", saved(adata, "pred.h5ad"), "-g", "genes.csv", "-c", "line"]


@pytest.mark.parametrize("bits", ["32", "64"])
def test_ours_and_cell_evals_unpack_alike(flags, bits):
    if not peers.program("cell-eval").exists() or not shutil.which("zstd"):
        pytest.skip("needs the zstd program, and `python tests/peers.py cell-eval`")
    run(peers.program("cell-eval"), *flags, "-e", bits, "-o", "theirs.vcc")
    assert main([*flags, "-e", bits]) == 0
    (ours, our_mark), (theirs, their_mark) = unpack("pred.prep.vcc"), unpack("theirs.vcc")
    assert our_mark == their_mark == b"vcc-prep"
    assert (ours.X.format, ours.X.dtype) == (theirs.X.format, theirs.X.dtype)
    assert_near(ours.X.toarray(), theirs.X.toarray(), rtol=2 * np.finfo(ours.X.dtype).eps, atol=0)
    assert list(ours.var_names) == list(theirs.var_names)
    assert ours.obs.astype(str).to_dict() == theirs.obs.astype(str).to_dict()


def test_discrete_counts_are_kept_and_no_outside_program_is_needed(flags, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert main([*flags, "--allow-discrete", "-P", "guide"]) == 0
    adata, _ = unpack("pred.prep.vcc")
    assert_near(adata.X.toarray(), predicted().X.toarray()[:, ::-1])
    assert list(adata.obs) == ["guide", "celltype"] and list(adata.obs_names[:2]) == ["0", "1"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--max-cell-dim", "100"], "may have 100"),
        (["-n", "ctrl"], "control label 'ctrl'"),
        (["-o", "pred.h5ad"], "would be lost"),
    ],
)
def test_refusals(flags, capsys, more, message):
    assert main([*flags, *more]) == 1
    assert message in capsys.readouterr().err
    assert sorted(os.listdir()) == ["genes.csv", "pred.h5ad"]


def test_a_submission_whose_cells_are_cut_short_is_refused(flags):
    assert main(flags) == 0
    with tarfile.open("pred.prep.vcc") as whole, tarfile.open("short.vcc", "w") as short:
        member = whole.getmember("pred.h5ad.zst")
        cells = whole.extractfile(member)
        member.size //= 2
        short.addfile(member, cells)
    with pytest.raises(InputError, match=r"short\.vcc: not a whole, readable \.vcc file"):
        results("short.vcc", real())
