"""The perturbation job's files, and each stage's settings.

Arguments named `dataset` and `model` are safe ids, and `prefix` is a context's id and `_`, or empty.
"""

import os
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cellgauge.demo import DEMO_FILES
from cellgauge.errors import InputError, Problems
from cellgauge.inputs.screen import Screen, ScreenSource
from cellgauge.outputs.names import by_safe_id
from cellgauge.perturbation import profiles
from cellgauge.perturbation.checks import check_files, context_prefixes, shared_contexts
from cellgauge.perturbation.results import result_paths
from cellgauge.perturbation.settings import BASELINE, ScreenSettings
from cellgauge.perturbation.submission import check_submission
from cellgauge.plan import costs
from cellgauge.plan.bundle import code_hash
from cellgauge.plan.config import Config, as_file, pick
from cellgauge.plan.costs import Cost, ScreenSize

DEMO_SIZE = ScreenSize(cells=2000, controls=400, perturbations=24, genes=600, values=400_000, file_values=400_000)
GPU_NEEDS = {"de", "count_de", "energy"}
LAYOUT = ("pert_col", "control_pert", "celltype_col")
TARGETS = ("target_gene_map", "gene_col")


class PerturbationPlan:
    """Files are opened only when asked about, and once: every cluster job builds a plan."""

    def __init__(self, config: Config) -> None:
        self._config, self._section, self._results = config, config["perturbation"], config["results"]
        self._screens: dict[tuple[str, str | None], Screen] = {}
        self._prefixes: dict[str, dict[str, str | None]] = {}
        self._sizes: dict[tuple[str, str, str | None], ScreenSize] = {}

    # The config

    @cached_property
    def datasets(self) -> dict[str, str]:
        return by_safe_id(self._section["datasets"], "data sets")

    def options(self, dataset: str) -> Config:
        options = pick(self._config, "device", "as_published", "plugins") | self._section
        options |= self._section["datasets"][self.datasets[dataset]]
        paths = [key for key in ("genes", "submission_genes", "target_gene_map") if isinstance(options[key], str)]
        return options | {key: os.path.expanduser(options[key]) for key in paths}

    def models(self, dataset: str) -> dict[str, str]:
        """The user's models; the baseline is not among them."""
        return by_safe_id(self.options(dataset).get("predictions", {}), f"{self.datasets[dataset]}: models")

    def metrics(self, dataset: str) -> list[str]:
        return profiles.choose_metrics(**pick(self.options(dataset), "profile", "skip_metrics"))

    def needs(self, dataset: str) -> list[str]:
        return profiles.needs_of(self.metrics(dataset))

    def file(self, dataset: str, model: str | None = None) -> Config:
        """A model's entry, or the real file's."""
        options = self.options(dataset)
        return as_file(
            options["real"] if model in (None, BASELINE) else options["predictions"][self.models(dataset)[str(model)]]
        )

    def train(self, dataset: str) -> Config | None:
        return as_file(self.options(dataset)["train"]) if "train" in self.options(dataset) else None

    def device(self, dataset: str) -> str:
        return self.options(dataset)["device"] if GPU_NEEDS & set(self.needs(dataset)) else "cpu"

    def tests(self, dataset: str, model: str | None = None) -> list[str]:
        """The prefixes of the DE tables that a file gets. A table that the user supplied is not written again."""
        supplied = model != BASELINE and "de" in self.file(dataset, model)
        wanted = {"": "de" in self.needs(dataset) and not supplied, "vcc2026_": "count_de" in self.needs(dataset)}
        return [test for test, own in wanted.items() if own]

    def scores(self, dataset: str) -> list[str]:
        """The prefixes of a model's score files."""
        metrics = self.metrics(dataset) if self.options(dataset)["baseline"] else []
        return [
            kind
            for kind, own in (
                ("", profiles.baseline_scored(metrics)),
                ("vcc2026_", profiles.challenge_metrics(metrics)),
            )
            if own
        ]

    # The inputs' metadata

    def _unmade(self, dataset: str, model: str | None = None) -> bool:
        path = self.file(dataset, model)["path"]
        return path in DEMO_FILES.values() and not os.path.exists(path)

    def _open(self, dataset: str, entry: Config) -> Screen:
        key = dataset, repr(entry)
        if key not in self._screens:
            self._screens[key] = ScreenSettings(**pick(self.options(dataset), *LAYOUT)).open(ScreenSource(**entry), "")
        return self._screens[key]

    def contexts(self, dataset: str, model: str | None = None) -> dict[str, str | None]:
        """Contexts by their prefixes."""
        if not self.options(dataset)["celltype_col"]:
            return {"": None}
        real = self._open(dataset, self.file(dataset))
        if dataset not in self._prefixes:
            self._prefixes[dataset] = context_prefixes(real)
        if model in (None, BASELINE) or not self.options(dataset)["subset"]:
            return self._prefixes[dataset]
        shared = shared_contexts(self._open(dataset, self.file(dataset, model)), real)
        return {prefix: context for prefix, context in self._prefixes[dataset].items() if context in shared}

    def size(self, dataset: str, prefix: str | None, entry: Config) -> ScreenSize:
        if entry["path"] in DEMO_FILES.values() and not os.path.exists(entry["path"]):
            return DEMO_SIZE
        if (key := (dataset, repr(entry), prefix)) not in self._sizes:
            screen = self._open(dataset, entry)
            groups, matrix = screen.groups(None if prefix is None else self.contexts(dataset)[prefix]), screen.matrix
            n_perturbations, values = (
                len(groups.perturbations),
                matrix.stored_values * len(groups.rows) // matrix.shape[0],
            )
            self._sizes[key] = ScreenSize(
                len(groups.rows),
                int((groups.codes == n_perturbations).sum()),
                n_perturbations,
                matrix.shape[1],
                values,
                matrix.stored_values,
                4 + np.dtype(matrix.dtype).itemsize,
                matrix.compressed or matrix.layout == "csc",
            )
        return self._sizes[key]

    def cost(self, stage: str, dataset: str, prefix: str | None = None, model: str | None = None, **_: Any) -> Cost:
        needs, real = self.needs(dataset), self.size(dataset, prefix, self.file(dataset))
        if stage in ("compare", "ceiling"):
            return costs.compare(real, needs)
        if stage == "de_table":
            return costs.de_table(real)
        if stage == "summarise_train":
            return costs.summarise(self.size(dataset, prefix, self.train(dataset) or {}), set(needs) - GPU_NEEDS)
        size = self.size(dataset, prefix, self.file(dataset, model))
        if stage == "prep":
            return costs.prep(size)
        if stage == "replicate":
            return costs.summarise(
                size, profiles.needs_of(profiles.challenge_metrics(self.metrics(dataset))), n_summaries=10
            )
        if stage == "summarise_baseline":
            dense = size.cells * size.genes if self.options(dataset)["as_published"] else size.values
            size = replace(size, values=dense)
        elif stage == "summarise_prediction" and (
            not size.controls or "count_means" in needs
        ):  # it borrows the real controls
            borrowed = real.values * real.controls // real.cells
            size = replace(
                size,
                controls=real.controls,
                values=size.values + borrowed,
                file_values=size.file_values + real.file_values,
            )
        return costs.summarise(size, needs, n_summaries=2 if stage == "summarise_halves" else 1)

    # Paths

    def folder(self, dataset: str, *inner: str) -> str:
        return "/".join([self._results, "perturbation", dataset, *inner, ""])

    def summary_path(
        self, dataset: str, prefix: str, name: str, model: str | None = None, device: str | None = None
    ) -> str:
        folder = "/".join(filter(None, [self._results, "summaries/perturbation", dataset, model]))
        return f"{folder}/{prefix}{name}.{device or self.device(dataset)}.{'csv' if name == 'replicate' else 'npz'}"

    def baseline_folder(self, dataset: str, model: str) -> str:
        """With `subset`, each model has the baseline's results on its own perturbations."""
        return (
            self.folder(dataset, model, BASELINE) if self.options(dataset)["subset"] else self.folder(dataset, BASELINE)
        )

    def scored_models(self, dataset: str) -> list[str]:
        models = list(self.models(dataset))
        return models + [BASELINE] * bool(models and self.options(dataset)["baseline"])

    def targets(self) -> list[str]:
        paths: list[str] = []
        for dataset in self.datasets:
            options = self.options(dataset)
            for prefix in self.contexts(dataset):
                start = self.folder(dataset) + prefix
                paths += result_paths(start, ceiling=True).values() if options["ceiling"] else ()
                paths += [f"{start}{test}real_de.parquet" for test in self.tests(dataset) if self.models(dataset)]
            for model in self.scored_models(dataset):
                for prefix in self.contexts(dataset, model):
                    start = self.folder(dataset, model) + prefix
                    paths += [
                        *result_paths(start).values(),
                        *(f"{start}{test}pred_de.parquet" for test in self.tests(dataset, model)),
                    ]
                    paths += [f"{start}{kind}score.csv" for kind in self.scores(dataset) if model != BASELINE]
                if options["submission_genes"] and model != BASELINE:
                    paths.append(f"{self.folder(dataset, model)}{model}.prep.vcc")
        return paths

    # Each stage's inputs, and its settings: just those it uses, as Snakemake reruns a job when they change

    def _files(self, stage: str, dataset: str, model: str | None) -> dict[str, Config]:
        files = {"real": self.file(dataset)}
        if stage == "prep":
            files = {}
        if stage in ("summarise_prediction", "prep"):
            files["prediction"] = self.file(dataset, model)
        if stage == "summarise_train":
            files["train"] = self.train(dataset) or {}
        reads_de = (
            {"summarise_real": "real", "summarise_prediction": "prediction"}.get(stage)
            if "de" in self.needs(dataset)
            else None
        )
        return {
            role: {key: value for key, value in entry.items() if key != "de" or role == reads_de}
            for role, entry in files.items()
        }

    def inputs(self, stage: str, dataset: str, prefix: str = "", model: str | None = None, **_: Any) -> dict[str, Any]:
        settings = self.settings(stage, dataset, prefix, model)
        sources = [entry[key] for entry in settings["files"].values() for key in ("path", "de") if key in entry]
        sources += [settings[key] for key in ("genes", "target_gene_map") if isinstance(settings.get(key), str)]
        names: dict[str, tuple[str, str | None]] = (
            {"real": ("real", None)} if stage not in ("summarise_real", "summarise_halves", "ceiling", "prep") else {}
        )
        if stage == "compare":
            names["pred"] = ("pred", model)
        if stage == "compare_subset":
            names |= {"pred": ("pred", BASELINE), "model": ("pred", model)}
        if stage == "ceiling":
            names = {half: (half, None) for half in ("first_half", "second_half")}
        inputs: dict[str, Any] = {key: self.summary_path(dataset, prefix, *own) for key, own in names.items()}
        centred = stage in ("compare", "compare_subset", "ceiling") and "centre" in self.needs(dataset)
        if self.train(dataset) and (centred or stage == "summarise_baseline"):
            inputs["train"] = self.summary_path(dataset, prefix, "train", device="cpu")
        return (
            inputs
            | {"sources": sources}
            | ({"genes": self.options(dataset)["submission_genes"]} if stage == "prep" else {})
        )

    def settings(
        self, stage: str, dataset: str, prefix: str = "", model: str | None = None, device: str = "cpu"
    ) -> Config:
        options, needs, metrics = self.options(dataset), self.needs(dataset), self.metrics(dataset)
        own: Config = pick(options, *LAYOUT) | {"files": self._files(stage, dataset, model)}
        if stage == "prep":
            return own | pick(options, "target_sum", "allow_discrete", "clip_negative") | {"code": code_hash(stage)}
        own["context"] = self.contexts(dataset)[prefix]
        targets = pick(options, *TARGETS) if "targets" in needs else {}
        if stage in ("compare", "compare_subset", "ceiling"):
            own |= targets | pick(options, "as_published", "plugins") | {"metrics": metrics}
            own |= pick(options, "ceiling_seed") if stage == "ceiling" else {}
            return own | {"code": code_hash(stage.removesuffix("_subset"), tuple(options["plugins"]))}
        own |= pick(options, "genes", "clip_negative") | {"device": device}
        if stage == "replicate":
            metrics = profiles.challenge_metrics(metrics)
            return own | targets | {"metrics": metrics, "needs": profiles.needs_of(metrics), "code": code_hash(stage)}
        needs = [
            need
            for need in needs
            if need not in ("targets", "centre") and (need != "embedding" or options["embed_key"])
        ]
        own |= pick(options, "target_sum", "allow_discrete") | {"needs": needs, "code": code_hash(stage)}
        own |= pick(options, "epsilon", "cpm_filter") if "de" in needs and stage != "summarise_train" else {}
        own |= pick(options, "embed_key") if "embedding" in needs else {}
        by_stage = {
            "summarise_prediction": pick(options, "subset", "as_published"),
            "summarise_train": pick(options, "as_published"),
            "summarise_baseline": pick(options, "as_published") | (targets if "count_means" in needs else {}),
            "summarise_halves": pick(options, "ceiling_seed"),
        }
        return own | by_stage.get(stage, {})

    def score_inputs(self, dataset: str, model: str, prefix: str, test: str) -> dict[str, str]:
        folders = {"model": self.folder(dataset, model), "baseline": self.baseline_folder(dataset, model)}
        inputs = {key: result_paths(folder + prefix)["aggregates"] for key, folder in folders.items()}
        return inputs | ({"replicate": self.summary_path(dataset, prefix, "replicate")} if test else {})

    def score_settings(self) -> Config:
        return {"plugins": self._config["plugins"], "code": code_hash("score", tuple(self._config["plugins"]))}

    # The metadata check

    def check(self, problems: Problems) -> None:
        for dataset in self.datasets:
            with problems.collect():
                self._check(dataset, problems)

    def _check(self, dataset: str, problems: Problems) -> None:
        options, where = self.options(dataset), f"perturbation.datasets.{self.datasets[dataset]}"
        if BASELINE in map(str.casefold, self.models(dataset)):
            raise InputError(f"{where}: the model name {BASELINE!r} is reserved. Rename that model.")
        if not self.models(dataset) and not options["ceiling"]:
            problems.add(f"{where}: there is nothing to compute. Add `predictions`, or set `ceiling: true`.")
        if "de" in (self.train(dataset) or {}):
            problems.add(f"{where}.train: a training file's `de` would not be used. Remove it.")
        needs: list[str] = []
        with problems.collect():
            needs = self.needs(dataset)
        if any(self._unmade(dataset, model) for model in (None, *self.models(dataset))):
            return
        for model in self.models(dataset) if options["submission_genes"] else ():
            with problems.collect():
                check_submission(self._open(dataset, self.file(dataset, model)), options["submission_genes"])
        settings = ScreenSettings(needs=needs, **pick(options, *LAYOUT, *TARGETS, "genes", "subset", "embed_key"))
        predictions = [ScreenSource(**self.file(dataset, model)) for model in self.models(dataset)]
        train = self.train(dataset)
        check_files(
            ScreenSource(**self.file(dataset)),
            predictions,
            ScreenSource(**train) if train else None,
            settings,
            options["ceiling"],
        )

    def describe(self) -> list[str]:
        lines = []
        for dataset, name in self.datasets.items():
            size = self.size(dataset, None, self.file(dataset))
            shape = f"{size.perturbations:,} perturbations, {size.cells:,} cells, {size.genes:,} genes"
            shape = "to be made" if self._unmade(dataset) else f"{shape}, {len(self.contexts(dataset))} context(s)"
            scored = [self.models(dataset).get(model, model) for model in self.scored_models(dataset)]
            scored += ["the ceiling"] * self.options(dataset)["ceiling"]
            lines.append(f"perturbation {name}: {shape}; {len(self.metrics(dataset))} metrics for {', '.join(scored)}")
        return lines
