"""The embedding job's files, and each stage's settings. Arguments named `method` and `dataset` are safe ids."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cellgauge import registry
from cellgauge.demo import DEMO_FILES
from cellgauge.embedding import tables
from cellgauge.embedding.settings import EmbeddingSettings, metric_groups, neighbours_kept
from cellgauge.errors import InputError, Problems, choices
from cellgauge.inputs.annotated import open_annotated
from cellgauge.inputs.discovery import find_embeddings
from cellgauge.inputs.embedding import read_categories, require_ignored_labels
from cellgauge.outputs.names import by_safe_id
from cellgauge.plan import costs
from cellgauge.plan.bundle import code_hash
from cellgauge.plan.config import Config, as_file, pick
from cellgauge.plan.costs import Cost, EmbeddingSize

REFERENCE = "pca_reference"
DEMO_SIZE = EmbeddingSize(cells=2000, dims=50, labels=10, largest_label=800, n_bytes=400_000)


@dataclass(frozen=True)
class Entry:
    method: str
    dataset: str
    path: str
    obsm: str | None = None


class EmbeddingPlan:
    """Folders are listed and files opened only when asked about, and once: every cluster job builds a plan."""

    def __init__(self, config: Config) -> None:
        self._config, self._section = config, config["embedding"]
        self._results, self._plugins = config["results"], tuple(config["plugins"])
        self.clustering, self.leiden = self._section["clustering"], self._section["leiden"]
        self._expression = {
            name: as_file(own["expression"]) for name, own in self._section["datasets"].items() if "expression" in own
        }
        self._entries: dict[str, dict[str, Entry]] = {}
        self._labels: dict[tuple[str, str], list[str]] = {}
        self._sizes: dict[tuple[str, str], EmbeddingSize] = {}

    # Files

    @cached_property
    def methods(self) -> dict[str, str]:
        return by_safe_id([*self._section["methods"], *([REFERENCE] if self._expression else [])], "methods")

    def entries(self, method: str) -> dict[str, Entry]:
        if method not in self._entries:
            name = self.methods[method]
            spec = as_file(self._section["methods"][name]) if name in self._section["methods"] else {}
            if name not in self._section["methods"]:
                paths = {
                    own: self.reference_path(safe) for safe, own in by_safe_id(self._expression, "data sets").items()
                }
            elif ("path" in spec) == ("files" in spec):
                raise InputError(f"embedding.methods.{name}: give either `path` or `files`.")
            elif "files" in spec:
                paths = {dataset: os.path.expanduser(path) for dataset, path in spec["files"].items()}
            else:
                paths = find_embeddings(spec["path"], DEMO_FILES.values())
            datasets = by_safe_id(sorted(paths), f"{name}: data sets")
            self._entries[method] = {
                safe: Entry(name, own, paths[own], spec.get("obsm")) for safe, own in datasets.items()
            }
        return self._entries[method]

    def pairs(self) -> list[tuple[str, str]]:
        return [(method, dataset) for method in self.methods for dataset in self.entries(method)]

    def path(self, method: str, dataset: str) -> str:
        return self.entries(method)[dataset].path

    def input_files(self) -> list[str]:
        named = [self.path(*pair) for pair in self.pairs() if self.methods[pair[0]] in self._section["methods"]]
        return named + [file["path"] for file in self._expression.values()]

    def options(self, method: str, dataset: str) -> Config:
        overrides = self._section["datasets"].get(self.entries(method)[dataset].dataset, {})
        return pick(self._config, "device", "as_published", "plugins") | self._section | overrides

    def groups(self, method: str, dataset: str) -> list[str]:
        return metric_groups(**pick(self.options(method, dataset), "metrics", "batch_key", "scib_metrics"))

    def summary_path(self, method: str, dataset: str, name: str) -> str:
        return f"{self._results}/summaries/embedding/{method}/{dataset}/{name}"

    def reference_path(self, dataset: str) -> str:
        return self.summary_path(REFERENCE, dataset, "embedding.h5ad")

    def table_paths(self, group: str, method: str, dataset: str) -> dict[str, str]:
        return tables.file_paths(f"{self._results}/benchmark", group, self.clustering, method, dataset)

    def method_paths(self, group: str, method: str) -> dict[str, str]:
        return tables.method_paths(f"{self._results}/benchmark", group, self.clustering, method)

    def method_inputs(self, group: str, method: str) -> dict[str, list[str]]:
        datasets = (dataset for dataset in self.entries(method) if group in self.groups(method, dataset))
        return {"tables": [self.table_paths(group, method, dataset)["metrics"] for dataset in datasets]}

    def targets(self) -> list[str]:
        scored = [(group, *pair) for pair in self.pairs() for group in self.groups(*pair)]
        per_method = dict.fromkeys((group, method) for group, method, _ in scored)
        listed = [*(self.table_paths(*own) for own in scored), *(self.method_paths(*own) for own in per_method)]
        return [path for paths in listed for path in paths.values()]

    def places(self) -> Config:
        """Where these methods' tables of any group would be."""
        listed = [self.table_paths(group, *pair) for pair in self.pairs() for group in tables.GROUP_NAMES]
        listed += [self.method_paths(group, method) for method in self.methods for group in tables.GROUP_NAMES]
        return {"files": [path for paths in listed for path in paths.values()], "folders": []}

    # Each stage's inputs

    def neighbours_path(self, method: str, dataset: str) -> str:
        return self.summary_path(method, dataset, f"neighbours.{self.options(method, dataset)['device']}.npz")

    def own_input(self, method: str, dataset: str, **_: str) -> dict[str, str]:
        return {"embedding": self.path(method, dataset)}

    def scan_inputs(self, method: str, dataset: str, **_: str) -> dict[str, str]:
        return {"neighbours": self.neighbours_path(method, dataset)}

    def reference_inputs(self, dataset: str) -> dict[str, str]:
        return {"expression": self.expression(dataset)["path"]}

    def bio_inputs(self, method: str, dataset: str) -> dict[str, str]:
        name = "kmeans.npz" if self.clustering == "kmeans" else f"leiden.{'gpu' if self.leiden_on_gpu else 'cpu'}.npz"
        summaries = {
            "neighbours": self.neighbours_path(method, dataset),
            "partitions": self.summary_path(method, dataset, name),
        }
        return self.own_input(method, dataset) | summaries

    def batch_inputs(self, method: str, dataset: str) -> dict[str, str]:
        """A subsample has neighbours of its own, so all cells' are asked for only if they are wanted anyway."""
        whole = "bio" in self.groups(method, dataset) or not self.options(method, dataset)["batch_max_cells"]
        return self.own_input(method, dataset) | (
            {"neighbours": self.neighbours_path(method, dataset)} if whole else {}
        )

    def scib_inputs(self, method: str, dataset: str) -> dict[str, str]:
        has_reference = self.entries(method)[dataset].dataset in self._expression
        return self.own_input(method, dataset) | ({"reference": self.reference_path(dataset)} if has_reference else {})

    def expression(self, dataset: str) -> Config:
        return self._expression[self.entries(REFERENCE)[dataset].dataset]

    @property
    def leiden_on_gpu(self) -> bool:
        return self.clustering == "leiden" and self.leiden["flavor"] == "rapids"

    @property
    def n_neighbours(self) -> int:
        return neighbours_kept(self.clustering, self.leiden["neighbors"])

    # Each stage's settings: just those it uses, as Snakemake reruns a job when they change

    def settings(self, stage: str, method: str, dataset: str, device: str = "cpu") -> Config:
        entry, options = self.entries(method)[dataset], self.options(method, dataset)
        reading = {"obsm": entry.obsm} | pick(options, "label_key", "ignore_labels", "keep_labels", "allow_expression")
        scoring = {"method": entry.method, "dataset": entry.dataset} | pick(options, "plugins")
        batches = pick(options, "batch_key", "batch_max_cells")
        by_stage: dict[str, Config] = {
            "neighbours": {"n_neighbours": self.n_neighbours, "device": device},
            "leiden_scan": {"leiden": self.leiden, "device": device},
            "kmeans": {},
            "bio_metrics": scoring | pick(options, "clustering", "as_published", *["batch_key"] * bool(self._plugins)),
            "batch_metrics": scoring | batches | pick(options, "as_published"),
            "further_metrics": scoring | batches,
            "picture": pick(options, "batch_key"),
        }
        own = by_stage[stage]
        return reading | own | {"code": code_hash(stage, tuple(own.get("plugins", ())))}

    def reference_settings(self, dataset: str) -> Config:
        options = self.options(REFERENCE, dataset)
        columns = [key for key in dict.fromkeys([options["label_key"], options["batch_key"]]) if key]
        return {"layer": self.expression(dataset).get("layer"), "columns": columns, "code": code_hash("pca_reference")}

    # Sizes

    def size(self, method: str, dataset: str) -> EmbeddingSize:
        """Opens the file's metadata, which also checks it."""
        if (method, dataset) not in self._sizes:
            self._sizes[method, dataset] = self._measure(method, dataset)
        return self._sizes[method, dataset]

    def _measure(self, method: str, dataset: str) -> EmbeddingSize:
        entry, options = self.entries(method)[dataset], self.options(method, dataset)
        if entry.method not in self._section["methods"]:
            file = open_annotated(self.expression(dataset)["path"])
            file.matrix("layers", self.expression(dataset).get("layer"), "layer")
            if options["batch_key"]:
                read_categories(file, options["batch_key"], "batch_key", options["keep_labels"])
            sizes = read_categories(file, options["label_key"], "label_key", options["keep_labels"]).sizes()
            return EmbeddingSize(file.n_cells, 50, len(sizes), int(sizes.max(initial=0)), 200 * file.n_cells)
        if entry.path in DEMO_FILES.values() and not os.path.exists(entry.path):
            return DEMO_SIZE
        keys = pick(options, "label_key", "batch_key", "ignore_labels", "keep_labels", "allow_expression")
        embedding = EmbeddingSettings(obsm=entry.obsm, **keys).open(entry.path)
        sizes, self._labels[method, dataset] = embedding.labels.sizes(), embedding.all_labels
        return EmbeddingSize(*embedding.shape, len(sizes), int(sizes.max()), embedding.n_bytes)

    def cost(self, stage: str, method: str, dataset: str, **_: Any) -> Cost:
        details = {
            "neighbours": (self.n_neighbours,),
            "leiden_scan": (self.leiden["neighbors"], self.leiden["seeds"]),
            "bio_metrics": (self.leiden["seeds"],),
        }
        return getattr(costs, stage)(self.size(method, dataset), *details.get(stage, ()))

    def reference_cost(self, dataset: str) -> Cost:
        source = self.expression(dataset)
        return costs.pca_reference(
            open_annotated(source["path"]).matrix("layers", source.get("layer"), "layer").stored_values
        )

    # The metadata check

    def check(self, problems: Problems) -> None:
        found: dict[str, None] = {}
        all_listed = True
        for method in self.methods:
            try:
                entries = self.entries(method)
            except InputError as error:
                problems.add(str(error))
                all_listed = False
                continue
            for dataset, entry in entries.items():
                found |= {entry.dataset: None} if entry.method in self._section["methods"] else {}
                if not self.options(method, dataset)["batch_key"] and self.groups(method, dataset) != ["bio"]:
                    problems.add(f"data set {entry.dataset!r}: the batch and scIB metrics need a `batch_key`. Set one.")
                with problems.collect():
                    self.size(method, dataset)
        for name in self._section["datasets"] if all_listed else ():
            if name not in found:
                problems.add(f"embedding.datasets: {name!r} matches no method's file. {choices(name, found)}")
        if all_listed and len(self._sizes) == len(self.pairs()):
            self._check_ignored_labels(problems)
        families = list(
            dict.fromkeys(metric.family for metric in registry.metrics("embedding").values() if metric.ranked)
        )
        weights = self._section["family_weights"]
        for family in weights.keys() - set(families):
            problems.add(f"embedding.family_weights: there is no family {family!r}. {choices(family, families)}")
        if not any(weights.get(family, 1) for family in families):
            problems.add("embedding.family_weights: all are 0. Give one family some weight.")

    def _check_ignored_labels(self, problems: Problems) -> None:
        """The section's list need only fit some of the files that it is set for."""
        files: dict[str | None, dict[str, list[str]]] = {}
        for (method, dataset), labels in self._labels.items():
            entry = self.entries(method)[dataset]
            own_list = "ignore_labels" in self._section["datasets"].get(entry.dataset, {})
            files.setdefault(entry.dataset if own_list else None, {})[entry.path] = labels
        for name, labels_by_file in files.items():
            with problems.collect():
                options = self._section["datasets"][name] if name else self._section
                require_ignored_labels(options["ignore_labels"], labels_by_file)

    def describe(self) -> list[str]:
        lines = []
        for method, name in self.methods.items():
            datasets = self.entries(method)
            groups = dict.fromkeys(group for dataset in datasets for group in self.groups(method, dataset))
            cells = sum(self.size(method, dataset).cells for dataset in datasets)
            made = any(not os.path.exists(entry.path) for entry in datasets.values())
            extent = "to be made" if made else f"{cells:,} cells"
            lines.append(f"embedding {name}: {len(datasets)} data set(s), {extent}; {', '.join(groups)} metrics")
        return lines
