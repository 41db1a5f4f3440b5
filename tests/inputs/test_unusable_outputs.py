"""Text files as people save them, and the forms that are refused with their cause."""

import gzip
import json
import pickle
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cellgauge import InputError
from cellgauge.cli.main import main
from inputs.model_outputs import DIMS, as_mudata, as_zarr, embedding_forms, means, shuffled, with_pairs
from support import assert_near, atlas, predicted, real, results, run, saved, scores, snakemake

AS_SAVED = {
    "a byte-order mark": lambda table: table.to_csv().encode("utf-8-sig"),
    "Windows line ends": lambda table: table.to_csv(lineterminator="\r\n").encode(),
    "R's quotes": lambda table: table.to_csv(quoting=2).encode(),
    "saved twice": lambda table: table.rename_axis("Unnamed: 0").reset_index().to_csv().encode(),
    "a named index": lambda table: table.to_csv(index_label="name").encode(),
    "R's row numbers": lambda table: table.rename_axis("name").reset_index().rename(lambda i: i + 1).to_csv().encode(),
    "the index last": lambda table: table.assign(**{"": table.index}).to_csv(index=False).encode(),
    "blank lines": lambda table: b"\n" + table.to_csv().encode().replace(b"\n", b"\n\n"),
    "empty rows": lambda table: table.to_csv().encode() + (b"," * table.shape[1] + b"\n") * 3,
    "empty columns": lambda table: table.to_csv().encode().replace(b"\n", b",,\n"),
    "spaces": lambda table: table.to_csv().encode().replace(b",", b", "),
}
REFUSED = {
    "semicolons": (lambda table: table.to_csv(sep=";").encode(), "comma-separated"),
    "decimal commas": (lambda table: table.to_csv(sep=";", decimal=",").encode(), "comma-separated"),
    "quoted decimal commas": (lambda table: table.to_csv(decimal=",").encode(), "decimal point"),
    "UTF-16": (lambda table: table.to_csv().encode("utf-16"), "UTF-8"),
    "a title": (lambda table: b"My results\n" + table.to_csv().encode(), "header on the first line"),
    "no header": (lambda table: table.to_csv(header=False).encode(), "Add a header"),
    "R's write.table": (lambda table: table.to_csv(index_label=False).encode(), r"col\.names = NA"),
    "a stray word": (lambda table: table.astype(str).replace(str(table.iat[2, 2]), "?").to_csv().encode(), "'\\?'"),
    "empty": (lambda table: b"", "cannot be read as a table"),
}


def embedding_table():
    return pd.DataFrame(atlas().X.astype(float), atlas().obs_names, DIMS)


@pytest.mark.parametrize("form", AS_SAVED)
def test_tables_as_people_save_them(form):
    for name, table in {"cells": embedding_table(), "labels": shuffled(atlas()).obs, "means": means()}.items():
        Path(f"{name}.csv").write_bytes(AS_SAVED[form](table))
    found = scores("cells.csv", obs="labels.csv")
    assert_near(found.value, scores(atlas()).value, rtol=1e-5)
    assert "obs_matched_by=barcode" in found.note.ASW
    cells = with_pairs(real(logged=True))
    assert_near(results("means.csv", cells, "minimal").mae, results(means(), cells, "minimal").mae)


@pytest.mark.parametrize("form", REFUSED)
def test_tables_that_are_refused(form):
    write, message = REFUSED[form]
    Path("cells.csv").write_bytes(write(embedding_table())), Path("means.csv").write_bytes(write(means()))
    with pytest.raises(InputError, match=rf"^cells\.csv: .*{message}"):
        scores("cells.csv", obs=atlas().obs)
    with pytest.raises(InputError, match=rf"^means\.csv: .*{message}"):
        results("means.csv", with_pairs(real(logged=True)))


def test_labels_in_a_text_file_stay_text():
    cells = atlas()
    cells.obs.assign(cell_type=cells.obs.cell_type.cat.rename_categories(["1.1", "1.10", "01.1", "NK"])).to_csv("l.csv")
    found = scores(cells.X, obs="l.csv")
    assert found.n_labels.ASW == 4 and pytest.approx(scores(cells).value.ASW) == found.value.ASW


@pytest.mark.parametrize(
    ("embedding", "obs", "message"),
    [
        (lambda: atlas().X, lambda: None, "it has no labels.*`obs`"),
        (lambda: atlas().X[1:], lambda: atlas().obs, "299 rows, and `obs` has 300"),
        (embedding_table, lambda: atlas().obs[2:], r"2 of its 300 barcodes \('cell_0', 'cell_1'\)"),
        (embedding_table, lambda: pd.concat([atlas().obs, atlas().obs[:1]]), "duplicate barcodes: 'cell_0'"),
        (lambda: pd.DataFrame(atlas().X)[::-1], lambda: atlas().obs, "numbered out of order"),
        (
            lambda: pd.DataFrame(atlas().X).assign(batch=shuffled(atlas()).obs.batch.to_numpy()),
            lambda: atlas().obs,
            "row by row, its column 'batch' differs",
        ),
        (
            lambda: embedding_table().join(embedding_table().add_prefix("var_")),
            lambda: atlas().obs,
            "could be the embedding, and so could",
        ),
        (lambda: atlas().X[:, 0], lambda: atlas().obs, "not a two-dimensional matrix"),
    ],
)
def test_rows_and_columns_that_cannot_be_matched(embedding, obs, message):
    with pytest.raises(InputError, match=message):
        scores(embedding(), obs=obs())


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung").absolute(),)


def test_other_formats_are_called_that_and_no_pickle_is_loaded(capsys):
    Path("cells.h5ad.gz").write_bytes(gzip.compress(Path(saved(atlas(), "cells.h5ad")).read_bytes()))
    Path("cells.pkl").write_bytes(pickle.dumps(Trap())), np.savez("cells.npz", atlas().X)
    with h5py.File("cells.loom", "w") as file:
        file["matrix"] = atlas().X
    for path in ("cells.h5ad.gz", "cells.pkl", "cells.npz", "cells.loom"):
        assert main(["benchmark", "--embedding", path]) == 1
        assert capsys.readouterr().err.startswith(
            f"error: {path}: cellgauge does not read this format. It reads .h5ad,"
        )
    assert "does not read this format" in snakemake(".", {"embedding": {"methods": {"m": "cells.pkl"}}}, succeeds=False)
    np.save("objects.npy", np.array([[Trap()]]), allow_pickle=True)
    with pytest.raises(InputError, match=r"objects\.npy: .*pickle, which is never loaded"):
        scores("objects.npy", obs=atlas().obs)
    described = Path(as_zarr(atlas(), "cells.zarr", 2), "X/.zarray")
    described.write_text(json.dumps(json.loads(described.read_text()) | {"compressor": {"id": "pickle"}}))
    Path("cells.zarr/X/0.0").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match=r"cells\.zarr: .*[Pp]ickle"):
        scores("cells.zarr")
    assert not Path("sprung").exists()


def test_a_compression_that_is_not_installed_is_named():
    program = "import sys; sys.modules['hdf5plugin'] = None; from cellgauge.cli.main import main; sys.exit(main())"
    path = embedding_forms()["zstd"]["path"]
    refusal = run(sys.executable, "-c", program, "benchmark", "--embedding", path, succeeds=False)
    assert "zstd" in refusal.partition("compressed with")[2].lower() and "pip install hdf5plugin" in refusal


def test_a_store_that_lacks_a_chunk_and_a_modality_that_is_not_there():
    shutil.rmtree(Path(as_zarr(real(), "real.zarr"), "X/data/c"))
    with pytest.raises(InputError, match=r"real\.zarr: not a whole, readable Zarr store \(X/data lacks"):
        results(predicted(), "real.zarr")
    as_mudata("cells.h5mu", rna=atlas(), adt=atlas())
    with pytest.raises(InputError, match=r"several modalities: name one, as in cells\.h5mu/adt"):
        scores("cells.h5mu")
    with pytest.raises(InputError, match=r"no modality 'RNA'.*Did you mean 'rna'"):
        scores("cells.h5mu/RNA")


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_rows_of_nan_are_counted_and_the_first_is_named(layout, capsys):
    cells, screen, message = atlas(), predicted(), "in 7 of {} rows; the first is '{}', in row 101"
    screen.X = screen.X.toarray()
    for adata in (cells, screen):
        adata.X[100:107] = np.nan
        adata.X = layout(adata.X)
    with pytest.raises(InputError, match=message.format(330, screen.obs_names[100])):
        results(screen, real())
    assert main(["benchmark", "--embedding", saved(cells, "cells.h5ad")]) == 1
    assert message.format(300, "cell_100") in capsys.readouterr().err
    if layout is np.asarray:
        assert "7 of 300 rows" in snakemake(".", {"embedding": {"methods": {"m": "cells.h5ad"}}}, succeeds=False)


def test_screens_whose_values_or_files_are_not_as_stated():
    cells, plates = predicted(), [saved(predicted()[i::2].copy(), f"{i}.h5ad") for i in range(2)]
    cells.raw, cells.obsm["X_state"] = cells, np.ones((cells.n_obs, 5))
    renamed = predicted()
    renamed.obs["target_gene"] = renamed.obs.target_gene.cat.rename_categories({"non-targeting": "ctrl"})
    for entry, message in (
        ({"path": cells, "layer": "raw"}, "Set `raw: true`"),
        ({"path": predicted(), "raw": True}, "it has no raw"),
        ({"path": cells, "raw": True, "obsm": "X_state"}, "both `obsm` and `raw` are set"),
        ({"path": cells, "obsm": "X_state"}, "5 columns, which are neither all genes"),
        (renamed, "a `control_pert` of its own"),
        ([*plates, "./0.h5ad"], "in one screen twice"),
        ([plates[0], saved(predicted()[1::2, 1:].copy(), "fewer.h5ad")], r"fewer\.h5ad.*1 missing \('G00000'\)"),
        ([plates[0], saved(predicted(logged=True)[1::2].copy(), "logged.h5ad")], "cells hold counts and the others"),
        ("plate_*.h5ad", "no .h5ad file matches"),
    ):
        with pytest.raises(InputError, match=message):
            results(entry, real())
