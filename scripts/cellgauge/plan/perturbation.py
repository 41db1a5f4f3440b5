"""The perturbation job's paths and targets, and what its rules ask about a job.

Arguments named `dataset` and `model` are safe ids, and `prefix` is a context's id and `_`, or empty.
"""

from typing import Any

from cellgauge.errors import Problems
from cellgauge.outputs.names import by_safe_id
from cellgauge.perturbation.results import result_paths
from cellgauge.perturbation.settings import BASELINE
from cellgauge.plan.bundle import code_hash
from cellgauge.plan.config import Config
from cellgauge.plan.costs import Cost
from cellgauge.plan.screen_dataset import LISTS, ScreenDataset
from cellgauge.plan.screen_jobs import Job, ScreenJobs
from cellgauge.registry import Plugins


class PerturbationPlan:
    def __init__(self, config: Config, plugins: Plugins) -> None:
        self._results, self._plugins = config["results"], config["plugins"]
        names = by_safe_id(config["perturbation"]["datasets"], "data sets")
        self.datasets = {safe: ScreenDataset(config, name, plugins) for safe, name in names.items()}

    def check(self, problems: Problems) -> None:
        for dataset in self.datasets.values():
            with problems.collect():
                dataset.check(problems)

    def describe(self) -> list[str]:
        return [dataset.describe() for dataset in self.datasets.values()]

    def input_files(self) -> list[str]:
        return [path for dataset in self.datasets.values() for path in dataset.input_files()]

    def folder(self, dataset: str, *inner: str) -> str:
        return "/".join([self._results, "perturbation", dataset, *inner, ""])

    def baseline_folder(self, dataset: str, model: str) -> str:
        """With `subset`, each model has the baseline's results on its own perturbations."""
        return self.folder(dataset, *([model] if self.datasets[dataset].options["subset"] else []), BASELINE)

    def summary_path(
        self, dataset: str, prefix: str, name: str, model: str | None = None, device: str | None = None
    ) -> str:
        folder = "/".join(filter(None, [self._results, "summaries/perturbation", dataset, model]))
        ending = "csv" if name == "replicate" else "npz"
        return f"{folder}/{prefix}{name}.{device or self.datasets[dataset].device}.{ending}"

    def scale_path(self, dataset: str, role: str) -> str:
        return f"{self._results}/summaries/perturbation/{dataset}/{role}.scale.npz"

    def places(self) -> Config:
        """The folders of these data sets' and models' tables."""
        folders = []
        for safe, dataset in self.datasets.items():
            folders += [self.folder(safe), self.folder(safe, BASELINE)]
            folders += [self.folder(safe, model, *inner) for model in dataset.models for inner in ((), (BASELINE,))]
        return {"files": [], "folders": folders}

    def targets(self) -> list[str]:
        paths: list[str] = []
        for safe, dataset in self.datasets.items():
            for start in (self.folder(safe) + prefix for prefix in dataset.contexts):
                paths += result_paths(start, ceiling=True).values() if dataset.options["ceiling"] else ()
                paths += [f"{start}{test}real_de.parquet" for test in dataset.tests(dataset.real) if dataset.models]
            for model in dataset.scored_models:
                own = model != BASELINE
                endings = [f"{test}pred_de.parquet" for test in dataset.tests(dataset.prediction(model) if own else {})]
                endings += [f"{kind}score.csv" for kind in dataset.scores if own]
                for start in (self.folder(safe, model) + prefix for prefix in dataset.prefixes(model)):
                    paths += [*result_paths(start).values(), *(start + ending for ending in endings)]
                if own and dataset.options["baseline"] and dataset.options["subset"]:
                    starts = (self.baseline_folder(safe, model) + prefix for prefix in dataset.prefixes(model))
                    paths += [path for start in starts for path in result_paths(start).values()]
                if own and dataset.options["submission_genes"]:
                    paths.append(f"{self.folder(safe, model)}{model}.prep.vcc")
        return paths

    def _job(self, rule: str, dataset: str, test: str = "", **wildcards: str) -> Job:
        return getattr(ScreenJobs(self.datasets[dataset], **wildcards), rule)()

    def settings(self, rule: str, **wildcards: str) -> Config:
        return self._job(rule, **wildcards).settings

    def cost(self, rule: str, **wildcards: str) -> Cost:
        return self._job(rule, **wildcards).cost

    def inputs(self, rule: str, **wildcards: str) -> dict[str, Any]:
        """The summaries by role, and as `sources` every file of the user's that the settings name."""
        job, where = self._job(rule, **wildcards), (wildcards["dataset"], wildcards.get("prefix", ""))
        sources = [
            file[key] for file in job.settings.get("files", {}).values() for key in ("path", "de") if key in file
        ]
        sources += [job.settings[key] for key in LISTS if isinstance(job.settings.get(key), str)]
        summaries = {role: self.summary_path(*where, **own._asdict()) for role, own in job.summaries.items()}
        scales = {f"{role}_scale": self.scale_path(wildcards["dataset"], own) for role, own in job.scales.items()}
        # A file without contexts is judged by the one job that summarises it, which saves starting another.
        if not self.datasets[wildcards["dataset"]].options["celltype_col"]:
            scales = {"real_scale": self.summary_path(*where, "real")} if scales and rule != "summarise_real" else {}
        return summaries | scales | {"sources": sources}

    def score_inputs(self, dataset: str, model: str, prefix: str, test: str) -> dict[str, str]:
        folders = {"model": self.folder(dataset, model), "baseline": self.baseline_folder(dataset, model)}
        inputs = {key: result_paths(folder + prefix)["aggregates"] for key, folder in folders.items()}
        if not test:
            return inputs
        own = self.datasets[dataset]
        device = own.device_for(own.needs_of(own.challenge_metrics))
        return inputs | {"replicate": self.summary_path(dataset, prefix, "replicate", device=device)}

    def score_settings(self) -> Config:
        return {"plugins": self._plugins, "code": code_hash("score", tuple(self._plugins))}
