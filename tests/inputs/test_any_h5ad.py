"""What any .h5ad file may look like."""

import os
import sys
import warnings
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import sparse

from cellgauge import InputError
from cellgauge.inputs import stored
from cellgauge.inputs.discovery import find_embeddings
from cellgauge.inputs.extents import Extents
from cellgauge.inputs.formats import open_annotated
from cellgauge.inputs.labels import as_text
from support import CONTROL, assert_near, assert_same, atlas, predicted, real, results, run, saved, scores

EVERYTHING = ["full", "vcc2026", "calibrated"]
OLD_FILES = [
    "anndataR_example",
    "anndata_v0.11.4",
    "anndata_v0.5.0",
    "anndata_v0.7.0",
    "anndata_v0.7.8",
    "scConvert_pbmc_demo",
    "soma_pbmc-small_2022",
]


def untidy(x, split=False):
    """Unsorted 64-bit indices and stored zeros; with `split`, every value is also two entries that add up."""
    dense = sparse.csr_array(x).toarray()
    n_rows, n_columns = dense.shape
    indices, data = (
        np.tile(np.arange(n_columns)[::-1], (n_rows, 1 + split)),
        np.tile(dense[:, ::-1] / (1 + split), 1 + split),
    )
    matrix = sparse.csr_matrix((data.ravel(), indices.ravel(), np.arange(n_rows + 1) * indices.shape[1]), dense.shape)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


LAYOUTS = {
    "dense": lambda x: sparse.csr_array(x).toarray(),
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_matrix,
    "untidy": untidy,
    "repeated entries": lambda x: untidy(x, split=True),
    **{
        own: lambda x, own=own: sparse.csr_array(x).toarray().astype(own)
        for own in ("float16", "float64", "int64", ">f4")
    },
    "int16 csc": lambda x: sparse.csc_matrix(x).astype("int16"),
}


def whole_atlas():
    adata = atlas()
    adata.X = np.rint(adata.X * 50)
    return adata


@pytest.fixture(scope="module")
def clean():
    return scores(whole_atlas(), dataset="cells"), results(predicted(), real(), EVERYTHING)


@pytest.mark.parametrize(
    ("layout", "compression"), [*((own, None) for own in LAYOUTS), ("csr", "gzip"), ("dense", "lzf"), ("csc", "gzip")]
)
def test_layout_type_and_compression(clean, layout, compression):
    def stored(adata, name):
        adata.X = LAYOUTS[layout](adata.X)
        return saved(adata, f"{name}.h5ad", compression=compression)

    assert_same(scores(stored(whole_atlas(), "cells")), clean[0])
    assert_same(results(stored(predicted(), "pred"), stored(real(), "real"), EVERYTHING), clean[1])


@pytest.mark.filterwarnings("ignore::anndata.OldFormatWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("name", OLD_FILES)
def test_old_layouts_and_converters_read_as_anndata_reads_them(shared, name):
    path = shared / f"data/h5ad_formats/{name}.h5ad"
    with warnings.catch_warnings(action="ignore"):
        expected = anndata.read_h5ad(path)
    file = open_annotated(path)
    assert (file.names("obs"), file.names("var")) == (list(expected.obs_names), list(expected.var_names))
    assert file.keys["obs"] == list(expected.obs)
    for column, values in expected.obs.items():
        assert file.column(column, "").texts() == [
            "" if pd.isna(value) else as_text(value)
            for value in values.to_numpy(object if values.hasnans and values.dtype.kind != "f" else None)
        ]
    for key, matrix in [(None, expected.X), *expected.obsm.items()]:
        if matrix is not None and not (isinstance(matrix, pd.DataFrame) and matrix.select_dtypes("category").size):
            dense = matrix.toarray() if sparse.issparse(matrix) else matrix
            assert_near(file.matrix("obsm", key, "").dense(np.arange(file.n_cells)), dense, rtol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix, "frame"])
def test_obsm_without_x_and_with_duplicate_barcodes(clean, form):
    source = whole_atlas()
    with warnings.catch_warnings(action="ignore"):
        adata = anndata.AnnData(obs=source.obs.set_axis(["same"] * 300))
        adata.obsm["X_own"] = (
            pd.DataFrame(source.X, adata.obs_names).rename(columns=str) if form == "frame" else form(source.X)
        )
    assert_same(scores(saved(adata, "cells.h5ad"), obsm="X_own"), clean[0])
    assert_same(scores(adata, obsm="X_own", dataset="cells"), clean[0])


def test_counts_in_a_layer_and_backed_objects(clean):
    adata = real(logged=True)
    adata.layers["counts"] = real().X
    assert_same(results(predicted(), {"path": saved(adata, "real.h5ad"), "layer": "counts"}, EVERYTHING), clean[1])
    dense = predicted()
    dense.X = dense.X.toarray()
    backed = [anndata.read_h5ad(saved(own, f"{i}.h5ad"), backed="r") for i, own in enumerate((dense, real()))]
    assert_same(results(*backed, EVERYTHING), clean[1])


def test_a_read_only_file_needs_no_lock(clean):
    os.chmod(path := saved(whole_atlas(), "cells.h5ad"), 0o444)
    # While another process holds the lock, every attempt to take one fails, as on a file system without locks.
    program = "import cellgauge; print(cellgauge.score_embedding('cells.h5ad').value[0])"
    assert float(run("flock", "-x", path, sys.executable, "-c", program)) == clean[0].value.NMI


def test_placeholders_are_labels_unless_ignored_and_empty_text_is_none():
    adata = atlas()
    adata.obs["cell_type"] = ["Unknown"] * 20 + [""] * 10 + list(adata.obs.cell_type[30:])
    kept, ignored = scores(adata), scores(adata, ignore_labels=["Unknown"])
    assert (kept.n_labels.ASW, kept.n_cells.ASW, kept.note.ASW) == (5, 290, "unlabelled_cells=10")
    assert_near(ignored.value, scores(adata[30:]).value)
    assert ignored.note.ASW == "unlabelled_cells=10;ignored_cells=20"


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        lambda codes: codes,
        lambda codes: codes.astype(float),
        lambda codes: codes.astype(bool),
        lambda codes: pd.array(codes, "Int64"),
        lambda codes: pd.array(codes.astype(bool), "boolean"),
        lambda codes: codes.astype(str).astype(object),
        lambda codes: pd.Categorical(codes, [7, 1, 0]),
        lambda codes: np.array(["CD4+ T, naïve", "NK / ILC"])[codes],
    ],
)
def test_label_types(form, on_disk):
    adata = atlas(n_types=2, n_batches=2)
    expected = scores(adata).value
    adata.obs = pd.DataFrame(
        {key: form(column.cat.codes.to_numpy()) for key, column in adata.obs.items()}, adata.obs_names
    )
    assert_near(
        scores(saved(adata, "cells.h5ad", convert_strings_to_categoricals=False) if on_disk else adata).value, expected
    )


@pytest.mark.parametrize(
    ("stored", "written"),
    [(0, "0"), (0.0, "0"), ("0", "0"), ("0.0", "0.0"), (0.0, "'0.0'"), ("no", "no"), ("NT", "NT"), ("Off", "Off")],
)
def test_a_control_label_that_yaml_or_the_file_makes_a_number(stored, written):
    pair = predicted(), real()
    for adata in pair:
        adata.obs["target_gene"] = [
            stored if name == CONTROL else type(stored)(int(name[1:]) + 1) for name in adata.obs.target_gene
        ]
    found = results(*pair, "de", control_pert=yaml.safe_load(written))
    assert list(found.index) == list("12345678")
    assert_near(found, results(predicted(), real(), "de"))


def test_layers_raw_and_uns_are_not_loaded(monkeypatch):
    adata = real()
    adata.layers["large"], adata.raw, adata.uns["large"], adata.obs["other"] = adata.X, adata, np.ones(9), 1
    path, read = saved(adata, "real.h5ad"), set()
    monkeypatch.setattr(
        h5py.Dataset,
        "__getitem__",
        lambda self, *args, get=h5py.Dataset.__getitem__: read.add(self.name) or get(self, *args),
    )
    monkeypatch.setattr(Extents, "of", lambda array, of=Extents.of: read.add(array.name) or of(array))
    results(path, path)
    assert {name.split("/")[1] for name in read} == {"X", "obs", "var"} and "/obs/other" not in read


def test_a_missing_column_or_control_lists_what_exists_with_the_nearest_match():
    with pytest.raises(InputError) as error:
        scores(saved(atlas(), "cells.h5ad"), label_key="celltype", batch_key="Batch")
    listing = "There are: 'cell_type', 'batch'. Did you mean"
    assert str(error.value).splitlines() == [
        f"cells.h5ad: obs has no column 'celltype'. Correct `label_key`. {listing} 'cell_type'?",
        f"cells.h5ad: obs has no column 'Batch'. Correct `batch_key`. {listing} 'batch'?",
    ]
    with pytest.raises(
        InputError, match=r"real\.h5ad: no cell has the control label 'non_targeting'.*Did you mean 'non-targeting'"
    ):
        results(predicted(), saved(real(), "real.h5ad"), control_pert="non_targeting")


def spoil(path, fault):
    adata = real()
    adata.obs["cell_type"] = adata.obs["batch"] = adata.obs.target_gene
    if fault in ("nan", "inf"):
        adata.X.data[-1] = float(fault)
    adata.X = None if fault == "no X" else adata.X
    saved(adata[:0] if fault == "no cells" else adata, path)
    if fault in ("truncated", "text"):
        path.write_bytes(path.read_bytes()[:20_000] if fault == "truncated" else b"a,b\n1,2\n")
    if fault in ("bad index", "not anndata"):
        with h5py.File(path, "r+") as file:
            file["X/indices"][5] = 10**6
            if fault == "not anndata":
                del file["obs"]
    if fault == "absent":
        path.unlink()


@pytest.mark.parametrize("job", [scores, lambda path: results(path, path)])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no X", "it has no X"),
        ("nan", "NaN or infinite"),
        ("inf", "NaN or infinite"),
        ("no cells", "it has no cells"),
        ("truncated", "not a whole, readable"),
        ("text", "not a whole, readable"),
        ("not anndata", "not a whole, readable"),
        ("bad index", "is damaged"),
        ("absent", "no such file"),
    ],
)
def test_unusable_files(job, fault, message):
    spoil(path := Path("bad.h5ad"), fault)
    with pytest.raises(InputError, match=rf"^bad\.h5ad: .*{message}") as error:
        job(path)
    assert len(str(error.value).splitlines()) == 1


def test_a_missing_entry_and_dense_nan():
    adata = atlas()
    adata.obsm["X_pca"] = adata.X.copy()
    adata.X[7, 3] = np.nan
    with pytest.raises(InputError, match=r"obsm has no 'pca'.*Did you mean 'X_pca'"):
        scores(adata, obsm="pca")
    with pytest.raises(InputError, match="layers has no 'counts'"):
        results(predicted(), {"path": real(), "layer": "counts"})
    with pytest.raises(InputError, match="X holds NaN"):
        scores(adata)


def test_no_handle_is_left_open():
    scores(path := saved(atlas(), "cells.h5ad"))
    assert isinstance(open_annotated(path), stored.Stored)
    assert not [own for own in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE) if own.name == b"cells.h5ad"]


def test_each_way_of_naming_files():
    for path in (
        "a [1]/colon.v2.h5ad",
        "a [1]/lung.h5ad",
        "a [1]/notes.txt",
        "b/colon/cells.h5ad",
        "b/lung/cells.h5ad",
    ):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).touch()
    assert (
        find_embeddings("a [1]")
        == find_embeddings("a*/*.h5ad")
        == {"colon.v2": "a [1]/colon.v2.h5ad", "lung": "a [1]/lung.h5ad"}
    )
    assert find_embeddings("a [1]/lung.h5ad") == {"lung": "a [1]/lung.h5ad"}
    assert find_embeddings("./b/{dataset}/cells.h5ad") == {"colon": "b/colon/cells.h5ad", "lung": "b/lung/cells.h5ad"}
    with pytest.raises(InputError, match="would share an output path"):
        find_embeddings("b/*/cells.h5ad")
    with pytest.raises(InputError, match=r"c/\*\.h5ad: no \.h5ad file matches"):
        find_embeddings("c/*.h5ad")
