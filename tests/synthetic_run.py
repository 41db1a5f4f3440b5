"""The tables of a run that never ran, with random values: for the report at sizes that would take long to compute."""

import numpy as np

from cellgauge import registry
from cellgauge.embedding.tables import file_paths, write_file_tables
from cellgauge.outputs.names import safe_id
from cellgauge.perturbation.profiles import choose_metrics, records
from cellgauge.perturbation.results import Results, result_paths

N_LABELS, N_PERTURBATIONS = 18, 100


def synthetic_run(folder, n_methods, n_datasets, first_name=None):
    """The settings that the leaderboards and the report take."""
    rng = np.random.default_rng(0)
    names = [first_name if first_name and i == 0 else f"method_{i:02d}" for i in range(n_methods)]
    skills = dict(zip(names, rng.uniform(-0.12, 0.12, n_methods), strict=True))
    embedding = [
        _embedding_entry(folder, rng, name, f"tissue_{dataset:02d}", group, skill)
        for name, skill in skills.items()
        for dataset in range(n_datasets)
        for group in ("bio", "batch")
        if (name, dataset) != (names[-1], 2)  # one method lacks a data set
    ]
    perturbation = [_model_entry(folder, rng, name, skill) for name, skill in (skills | {"baseline": -0.05}).items()]
    return {
        "embedding": embedding,
        "perturbation": perturbation,
        "family_weights": {},
        "plugins": [],
        "as_published": False,
    }


def _embedding_entry(folder, rng, method, dataset, group, skill):
    metrics = [name for name, metric in registry.metrics("embedding").items() if group in metric.groups]
    centre = 0.6 + (skill if group == "bio" else -0.1 - np.sin(40 * skill) / 8)
    labels = [(name, f"cell type {label}") for name in metrics[-4:] for label in range(N_LABELS)]
    resolutions = np.arange(1, 31) / 10
    tables = {
        "metrics": {"metric": metrics, "value": rng.normal(centre, 0.06, len(metrics)), "note": [""] * len(metrics)},
        "per_label": dict(zip(("metric", "label"), zip(*labels, strict=True), strict=True))
        | {
            "value": rng.normal(centre, 0.1, len(labels)),
            "n_cells": [3000 // (i % N_LABELS + 1) for i in range(len(labels))],
        },
        "cells": {"fingerprint": [dataset]},
    }
    if group == "bio":
        curve = centre - np.abs(np.log(resolutions)) / 8 + rng.normal(0, 0.01, 30)
        tables["scan"] = {
            "seed": [0] * 30,
            "resolution": resolutions,
            "n_clusters": range(8, 38),
            "NMI": curve / 2 + 0.45,
            "ARI": curve,
            "chosen": resolutions == 1.1,
        }
        tables["seeds"] = {"metric": ["ARI"], "n_seeds": [1], "std": [np.nan]}
    for table in tables.values():
        length = len(next(iter(table.values())))
        table |= {"sample_id": [dataset] * length, "method": [method] * length}
    paths = file_paths(str(folder), group, "leiden", safe_id(method), dataset)
    write_file_tables(tables, paths)
    return {"method": method, "dataset": dataset, "kind": group, "tables": {kind: paths[kind] for kind in tables}}


def _model_entry(folder, rng, model, skill):
    values = {"perturbation": [f"G{i:03d}" for i in range(N_PERTURBATIONS)]}
    for metric in records(choose_metrics("full")):
        own = rng.normal(0.5 + (skill if metric.direction == "higher" else -skill), 0.1, N_PERTURBATIONS)
        values[metric.name] = np.full(N_PERTURBATIONS, own[0]) if metric.panel_wide else own
    side = {"unlabelled_cells": 0, "baseline": "oracle mean"}
    notes = {"n_perturbations": N_PERTURBATIONS, "n_genes": 8000, "real": side, "prediction": side}
    paths = result_paths(f"{folder}/{safe_id(model)}/")
    Results(values, {"statistic": []}, {key: [] for key in ("perturbation", "metric", "cause", "reason")}, notes).write(
        paths
    )
    return {"dataset": "screen", "context": "", "model": model, "kind": "model", "tables": paths}
