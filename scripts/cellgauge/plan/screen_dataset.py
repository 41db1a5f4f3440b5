"""One perturbation data set of the config: its options, its files and their metadata.

Files are opened only when asked about, and once: every cluster job builds a plan.
"""

import os
from functools import cached_property

import numpy as np

from cellgauge.demo import DEMO_FILES
from cellgauge.errors import InputError, Problems
from cellgauge.inputs.screen import Screen, ScreenSource
from cellgauge.kernels.gpu import gpu_needs
from cellgauge.outputs.names import by_safe_id
from cellgauge.perturbation import profiles
from cellgauge.perturbation.checks import check_files, context_prefixes, shared_contexts
from cellgauge.perturbation.settings import BASELINE, ScreenSettings
from cellgauge.perturbation.shared_genes import lacked_genes, must_renormalise
from cellgauge.perturbation.submission import check_submission
from cellgauge.plan.config import Config, as_file, pick
from cellgauge.plan.costs import ScreenSize
from cellgauge.registry import Plugins

DEMO_SIZE = ScreenSize(cells=2000, controls=400, perturbations=24, genes=600, values=400_000, file_values=400_000)
LAYOUT = ("pert_col", "control_pert", "celltype_col", "keep_labels")
TARGETS = ("target_gene_map", "gene_col")
LISTS = ("genes", "submission_genes", "target_gene_map")


class ScreenDataset:
    """An argument named `model` is a safe id, and `prefix` is a context's id and `_`, or empty."""

    def __init__(self, config: Config, name: str, plugins: Plugins) -> None:
        self._plugins = plugins
        section = config["perturbation"]
        options = pick(config, "device", "as_published", "plugins") | section | section["datasets"][name]
        self.name = name
        self.options = options | {
            key: os.path.expanduser(options[key]) for key in LISTS if isinstance(options[key], str)
        }
        self.real = as_file(options["real"])
        self.train = as_file(options["train"]) if "train" in options else None
        self._screens: dict[str, Screen] = {}
        self._sizes: dict[tuple[str, str | None], ScreenSize] = {}

    @cached_property
    def models(self) -> dict[str, str]:
        """The user's, by safe id; the baseline is not among them."""
        return by_safe_id(self.options.get("predictions", {}), f"{self.name}: models")

    @property
    def scored_models(self) -> list[str]:
        return [*self.models, BASELINE] if self.models and self.options["baseline"] else list(self.models)

    @cached_property
    def metrics(self) -> list[str]:
        with self._plugins.in_use():
            return profiles.choose_metrics(**pick(self.options, "profile", "skip_metrics"))

    @cached_property
    def needs(self) -> list[str]:
        return self.needs_of(self.metrics)

    def needs_of(self, metrics: list[str]) -> list[str]:
        with self._plugins.in_use():
            return profiles.needs_of(metrics)

    @cached_property
    def challenge_metrics(self) -> list[str]:
        with self._plugins.in_use():
            return profiles.challenge_metrics(self.metrics)

    def device_for(self, needs: list[str]) -> str:
        return "gpu" if gpu_needs(self.options | {"needs": needs}) else "cpu"

    @property
    def device(self) -> str:
        return self.device_for(self.needs)

    @cached_property
    def scores(self) -> list[str]:
        """What the names of a model's score files start with."""
        with self._plugins.in_use():
            scored = {"": profiles.baseline_scored(self.metrics), "vcc2026_": self.challenge_metrics}
        return [kind for kind, metrics in scored.items() if metrics and self.options["baseline"]]

    @cached_property
    def normalisation(self) -> Config:
        """The settings that say which genes cells are normalised over. A stage reads the genes' names itself."""
        files = [{key: own[key] for key in own if key != "de"} for own in map(self.prediction, self.models)]
        if any(map(_still_to_be_made, [self.real, *files])):
            return pick(self.options, "renormalise")
        settings = ScreenSettings(
            **pick(self.options, "renormalise", "as_published", "genes", "gene_col", "target_sum")
        )
        real = self._open(self.real)
        if not (renormalise := must_renormalise(settings, real, map(self._open, files))):
            return {"renormalise": False}
        narrower = [file for file in files if settings.genes and lacked_genes(self._open(file), real, settings)]
        return {"renormalise": renormalise, "narrower": narrower}

    def prediction(self, model: str) -> Config:
        return as_file(self.options["predictions"][self.models[model]])

    def tests(self, file: Config) -> list[str]:
        """What the names of a file's DE tables start with. A table that the user supplied is not written again."""
        wanted = {"": "de" in self.needs and "de" not in file, "vcc2026_": "count_de" in self.needs}
        return [test for test, own in wanted.items() if own]

    def input_files(self) -> list[str]:
        files = [self.real, *map(self.prediction, self.models), self.train or {}]
        paths = [file[key] for file in files for key in ("path", "de") if key in file]
        return paths + [self.options[key] for key in LISTS if isinstance(self.options[key], str)]

    def _open(self, file: Config) -> Screen:
        if repr(file) not in self._screens:
            self._screens[repr(file)] = ScreenSettings(**pick(self.options, *LAYOUT)).open(ScreenSource(**file), "")
        return self._screens[repr(file)]

    @cached_property
    def contexts(self) -> dict[str, str | None]:
        """By their prefixes."""
        return context_prefixes(self._open(self.real)) if self.options["celltype_col"] else {"": None}

    def prefixes(self, model: str) -> list[str]:
        """Of the contexts that a model is scored in."""
        if model == BASELINE or not (self.options["subset"] and self.options["celltype_col"]):
            return list(self.contexts)
        shared = shared_contexts(self._open(self.prediction(model)), self._open(self.real))
        return [prefix for prefix, context in self.contexts.items() if context in shared]

    def size(self, file: Config, prefix: str | None = None) -> ScreenSize:
        """Of one context, or without `prefix` of them all."""
        if _still_to_be_made(file):
            return DEMO_SIZE
        if (key := (repr(file), prefix)) not in self._sizes:
            groups = self._open(file).groups(None if prefix is None else self.contexts[prefix])
            matrix = self._open(file).matrix
            self._sizes[key] = ScreenSize(
                cells=len(groups.rows),
                controls=int((groups.codes == len(groups.perturbations)).sum()),
                perturbations=len(groups.perturbations),
                genes=matrix.shape[1],
                values=matrix.stored_values * len(groups.rows) // matrix.shape[0],
                file_values=matrix.stored_values,
                bytes_per_value=4 + np.dtype(matrix.dtype).itemsize,
                unpacked=matrix.compressed or matrix.layout == "csc",
            )
        return self._sizes[key]

    def check(self, problems: Problems) -> None:
        options, where = self.options, f"perturbation.datasets.{self.name}"
        if BASELINE in map(str.casefold, self.models):
            raise InputError(f"{where}: the model name {BASELINE!r} is reserved. Rename that model.")
        if not self.models and not options["ceiling"]:
            problems.add(f"{where}: there is nothing to compute. Add `predictions`, or set `ceiling: true`.")
        if self.train and "de" in self.train:
            problems.add(f"{where}.train: a training file's `de` would not be used. Remove it.")
        needs: list[str] = []
        with problems.collect():
            needs = self.needs
        if _still_to_be_made(self.real):
            return
        predictions = [file for file in map(self.prediction, self.models) if not _still_to_be_made(file)]
        for file in predictions if options["submission_genes"] else ():
            with problems.collect():
                check_submission(self._open(file), options["submission_genes"])
        settings = ScreenSettings(needs=needs, **pick(options, *LAYOUT, *TARGETS, "genes", "subset", "embed_key"))
        real, train = ScreenSource(**self.real), ScreenSource(**self.train) if self.train else None
        check_files(real, [ScreenSource(**file) for file in predictions], train, settings, options["ceiling"])

    def describe(self) -> str:
        size = self.size(self.real)
        shape = f"{size.perturbations:,} perturbations, {size.cells:,} cells, {size.genes:,} genes"
        shape = "to be made" if _still_to_be_made(self.real) else f"{shape}, {len(self.contexts)} context(s)"
        scored = [self.models.get(model, model) for model in self.scored_models]
        scored += ["the ceiling"] * self.options["ceiling"]
        return f"perturbation {self.name}: {shape}; {len(self.metrics)} metrics for {', '.join(scored)}"


def _still_to_be_made(file: Config) -> bool:
    return file["path"] in DEMO_FILES.values() and not os.path.exists(file["path"])
