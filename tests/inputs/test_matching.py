"""Cells, genes and labels are matched between files that name them in different ways."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import cellgauge
from cellgauge.cli.main import main
from inputs.model_outputs import (
    PROFILE,
    by_command,
    in_two_columns,
    shuffled,
    truth,
    with_pairs,
    with_repeated_genes,
)
from support import (
    assert_near,
    assert_same,
    atlas,
    predicted,
    real,
    results,
    saved,
    scores,
)


def test_rows_without_barcodes_are_ranked_once_the_user_says_that_the_cells_are_the_same(capsys):
    cells, other = atlas(), shuffled(atlas(noise=2))
    other.obs_names = [*map(str, range(other.n_obs))]
    methods, options = {"pca": cells, "sorted": other}, {"batch_key": "batch", "num_threads": 1}
    apart = cellgauge.compare_embeddings(methods, **options).leaderboard
    assert apart["rank"].isna().all() and apart.note.str.contains("set `same_cells`").all()
    # The labels that other methods need are not laid over rows that are in another order.
    together = cellgauge.compare_embeddings(methods, same_cells=True, obs=cells.obs, **options)
    assert together.leaderboard.method.tolist() == ["pca", "sorted"] and "is established" in together.verdict
    assert main(["compare", saved(cells, "pca.h5ad"), saved(other, "sorted.h5ad"), "--same-cells"]) == 0
    assert "2. sorted" in capsys.readouterr().out
    other.obs.iloc[0, 0] = next(label for label in other.obs.cell_type if label != other.obs.cell_type.iloc[0])
    assert cellgauge.compare_embeddings(methods, same_cells=True, **options).leaderboard["rank"].isna().all()


def test_row_numbers_do_not_pair_the_cells_of_a_method_with_the_references():
    files = {"pca": atlas(), "sorted": shuffled(atlas()), "in step": atlas()}
    for adata in files.values():
        adata.obs_names = [*map(str, range(adata.n_obs))]
    board = cellgauge.compare_embeddings(files, reference="pca", same_cells=True, num_threads=1).leaderboard
    kept = board.set_index("method").structure_kept
    assert np.isnan(kept["sorted"]) and kept["in step"] > 0.99


def test_time_points_as_the_batch():
    cells = atlas()
    cells.obs["day"] = (6.1 + cells.obs.batch.cat.codes / 2).astype(np.float32)
    assert_near(scores(cells, batch_key="day").value, scores(cells).value)
    assert main(["benchmark", "--embedding", saved(cells, "cells.h5ad"), "--method", "m", "--batch-key", "day"]) == 0


def test_a_number_is_no_dimension_if_it_is_the_batch():
    cells = atlas()
    frame = pd.DataFrame(cells.X, columns=[*"abcdefghijkl"])
    found = scores(frame.assign(cell_type=cells.obs.cell_type.to_numpy(), batch=cells.obs.batch.cat.codes.to_numpy()))
    assert_near(found.value, scores(cells).value)
    assert "columns=a..l" in found.note.ASW


def test_the_same_repeated_genes_in_both_files():
    pair, expected = [with_repeated_genes(make()) for make in (predicted, real)], results(predicted(), real(), PROFILE)
    assert_same(results(*pair, PROFILE), expected)
    assert_same(results(*pair, PROFILE, genes=[*real().var_names[:-2]]), expected)
    assert_same(by_command({"path": saved(pair[0], "pred.h5ad")}, saved(pair[1], "real.h5ad")), expected)
    with pytest.raises(cellgauge.InputError, match=r"duplicate genes: 'G00050'.*same order"):
        results(pair[0][:, ::-1].copy(), pair[1])


def test_a_repeated_target_is_left_out_in_both_places():
    pair = [predicted(logged=True), real(logged=True)]
    for adata in pair:
        adata.var_names = [*adata.var_names[:-1], "G00003"]
    expected = results(*pair, "pds")
    pair[0].X = pair[0].X.toarray()
    pair[0].X[pair[0].obs.target_gene == "G00003", -1] = 14
    found = results({"path": pair[0], "input_type": "lognorm"}, pair[1], "pds")
    assert found.loc["G00003"].item() == expected.loc["G00003"].item() == 1


def test_a_gene_list_with_a_header_or_as_a_list():
    genes = real().var_names[10:60]
    Path("plain.txt").write_text("\n".join(genes)), pd.DataFrame({"gene_name": genes}).to_csv("named.csv", index=False)
    expected = results(predicted(), real(), PROFILE, genes="plain.txt")
    for form in ("named.csv", [*genes], genes, genes.to_numpy(), tuple(genes)):
        assert_same(results(predicted(), real(), PROFILE, genes=form), expected)
    saved(real(), "real.h5ad")
    assert_same(by_command({"path": saved(predicted(), "pred.h5ad")}, "real.h5ad", "--genes", "named.csv"), expected)


def test_a_cell_line_in_each_file_and_labels_to_leave_out():
    for make in (real, predicted):
        saved(make(), f"{make.__name__}/K562.h5ad"), saved(make()[30:].copy(), f"{make.__name__}/RPE1.h5ad")
    options = {"celltype_col": "file", "ignore_labels": ["G00004"]}
    found = results("predicted", "real/*.h5ad", PROFILE, context="RPE1", **options)
    kept = [adata[30:][adata.obs.target_gene[30:] != "G00004"].copy() for adata in (predicted(), real())]
    assert_same(found, results(*kept, PROFILE))
    with pytest.raises(cellgauge.InputError, match=r"no cell has the label 'G4'\. Correct `ignore_labels`"):
        results(predicted(), real(), ignore_labels=["G4"])


def test_a_de_table_may_spell_a_pair_as_its_own_file_does():
    cells = with_pairs(predicted(), ("G00001+G00000", "G00002"))
    table = cellgauge.differential_expression(cells, target_sum=1e4)
    found = results({"path": cells, "de": table}, truth(), "de", target_sum=1e4)
    assert_same(found, results(with_pairs(predicted()), truth(), "de", target_sum=1e4))


def test_the_command_says_when_the_prediction_is_the_real_file(capsys):
    by_command({"path": saved(real(), "infer.h5ad")}, saved(real(), "real.h5ad"))
    assert "The prediction equals the real file" in capsys.readouterr().out


def test_cells_are_matched_by_a_column_where_an_index_only_numbers_them():
    cells, expected = atlas(), scores(atlas()).value.ASW
    frame = pd.DataFrame(cells.X).assign(barcode=cells.obs_names)
    obs = shuffled(cells).obs.rename_axis("barcode").reset_index()
    left_by_a_filter = frame.set_axis(range(10, 310)), obs.set_axis(range(10, 310))
    numbered = [own.assign(barcode=own.barcode.str[5:].astype(int) + 1000) for own in (frame, obs)]
    in_an_anndata = frame.set_index("barcode"), anndata.AnnData(obs=obs.rename(index=str))
    for embedding, labels in (left_by_a_filter, numbered, in_an_anndata):
        found = scores(embedding, obs=labels)
        assert pytest.approx(expected) == found.value.ASW and "by=barcode" in found.note.ASW
    with pytest.raises(cellgauge.InputError, match="row by row, its column 'batch' differs"):
        scores(pd.DataFrame(cells.X).assign(batch=[*cells.obs.batch]), obs=obs.drop(columns="barcode"), batch_key=None)


def test_dimensions_from_the_second_component_beside_a_count_and_levels_of_text():
    cells = atlas()
    frame = pd.DataFrame(cells.X, cells.obs_names, [f"LSI_{i}" for i in range(2, 14)]).join(cells.obs)
    frame = frame.assign(nCount=np.arange(300) * 99.0, **{f"level_{i}": "T" for i in range(9)})
    frame.assign(batch=6.5 + frame.batch.cat.codes / 2).to_csv("cells.csv")
    cells.obs["batch"] = 6.5 + cells.obs.batch.cat.codes / 2
    board = cellgauge.compare_embeddings({"a": "cells.csv", "b": cells}, batch_key="batch", num_threads=1).leaderboard
    assert board["rank"].notna().all() and board.ASW[0] == pytest.approx(board.ASW[1])


def test_the_files_of_a_screen_are_aligned_by_named_genes_and_held_to_one_scale():
    cells = predicted(logged=True)
    cells.var = pd.DataFrame({"gene_name": cells.var_names}, [*map(str, range(120))])
    first, second = cells[:300].copy(), cells[300:, ::-1].copy()
    second.var_names = first.var_names
    expected = results(predicted(logged=True), real(logged=True), PROFILE)
    assert_same(results([first, second], real(logged=True), PROFILE), expected)
    for values, fix in (
        (second.X.data / np.log(2), "Give all"),
        (np.log1p(np.expm1(second.X.data) / 2), "renormalise"),
    ):
        other = second.copy()
        other.X.data = values.astype(np.float32)
        with pytest.raises(cellgauge.InputError, match=f"files of one screen differ in scale.*{fix}"):
            results([first, other], real(logged=True), PROFILE)
    assert_near(results([first, other], real(logged=True), PROFILE, renormalise=True).mae, expected.mae, rtol=1e-4)


def test_doses_stay_with_their_drugs_and_each_context_may_spell_a_pair_its_own_way():
    def dosed(adata, drugs, doses):
        adata.obs["drug"] = adata.obs.target_gene.astype(str).replace({"G00000": drugs})
        adata.obs["dose"] = np.where(adata.obs.drug == drugs, doses, "1")
        return adata

    options, measured = {"pert_col": ["drug", "dose"]}, dosed(real(), "A+B", "1+10")
    assert "A+B_1+10" in results(dosed(predicted(), "B+A", "10+1"), measured, "pds", **options).index
    with pytest.raises(cellgauge.InputError, match="1 missing"):
        results(dosed(predicted(), "A+B", "10+1"), measured, "pds", **options)
    lines = [with_pairs(predicted()), with_pairs(predicted(), ("G00001+G00000", "G00002"))]
    expected = results(lines[0], truth(), "pds")
    assert_same(results(lines, [truth(), truth()], "pds", celltype_col="file", context="2"), expected)
    assert len(results(lines[1], truth(), "pds", ignore_labels=["G00000+G00001"])) == 7


def test_a_baseline_of_several_label_columns_is_scored_with_the_same_settings():
    options, cells = {"pert_col": ["drug", "dose"], "control_pert": "DMSO"}, in_two_columns(real())
    found = results(cellgauge.build_base_mean_adata(cells, **options), cells, PROFILE, **options)
    assert len(found) == 8 and found.mae.between(0.01, 1).all()
