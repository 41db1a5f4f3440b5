"""The plan of a whole run: both jobs, the metadata check, and what the report is made from."""

import os
from collections.abc import Mapping
from typing import Any

from cellgauge import registry
from cellgauge.errors import InputError, Problems, few
from cellgauge.outputs.atomic import Inputs
from cellgauge.perturbation.results import result_paths
from cellgauge.perturbation.settings import BASELINE
from cellgauge.plan.bundle import code_hash, package_hash
from cellgauge.plan.config import Config, resolve
from cellgauge.plan.embedding import EmbeddingPlan
from cellgauge.plan.perturbation import PerturbationPlan
from cellgauge.receipts import was_written_by_us


class Plan:
    def __init__(self, config: Mapping[Any, Any], name: str = "config") -> None:
        self.config = resolve(config, name)
        self.results = self.config["results"] = os.path.normpath(os.path.expanduser(self.config["results"]))
        self.config["plugins"] = [os.path.expanduser(path) for path in self.config["plugins"]]
        self.plugins = registry.Plugins(self.config["plugins"])
        self.embedding = EmbeddingPlan(self.config) if "embedding" in self.config else None
        self.perturbation = PerturbationPlan(self.config, self.plugins) if "perturbation" in self.config else None
        self.jobs = {
            name: job for name, job in (("embedding", self.embedding), ("perturbation", self.perturbation)) if job
        }

    def check(self) -> list[str]:
        """Raise every problem that metadata can show; if there is none, say what will be run."""
        problems = Problems()
        for job in self.jobs.values():
            with problems.collect(), self.plugins.in_use():
                job.check(problems)
        problems.raise_any()
        if braced := [path for path in self.input_files() if "{" in path]:
            raise InputError(
                f"{few(braced)}: Snakemake would read the braces as a wildcard. Rename the file, or link to it."
            )
        self._protect_inputs()
        return [line for job in self.jobs.values() for line in job.describe()]

    def _protect_inputs(self) -> None:
        """One data set may read a table that another writes. Any other input at an output's path would be deleted."""
        results = os.path.realpath(self.results)
        inside = [path for path in self.input_files() if os.path.realpath(path).startswith(results + os.sep)]
        if foreign := [path for path in inside if os.path.isfile(path) and not was_written_by_us(path)]:
            tables = [path for job in self.jobs.values() for path in job.targets()]
            Inputs(foreign).protect(*tables, *self.leaderboards().values())

    def targets(self, job: str) -> list[str]:
        return [*self.jobs[job].targets(), self.tidy_path(job)] if job in self.jobs else []

    def tidy_path(self, job: str) -> str:
        return f"{self.results}/summaries/{job}.tidied"

    def tidy_settings(self, job: str) -> Config:
        """For `receipts.remove_outdated`. The tables of methods, models and data sets that the config lacks stay."""
        return self.jobs[job].places() | {"current": self.jobs[job].targets(), "inputs": self.input_files()}

    def provenance_inputs(self) -> dict[str, list[str]]:
        """The leaderboards stand for all the tables behind them, so the record is never ahead of the numbers."""
        submissions = [path for path in self.targets("perturbation") if path.endswith(".vcc")]
        return {"tables": [*self.leaderboards().values(), *submissions]}

    def provenance_settings(self) -> Config:
        return {"config": self.config, "code": package_hash(), "inputs": self.input_files()}

    def leaderboards(self) -> dict[str, str]:
        return {job: f"{self.results}/leaderboard/{job}.csv" for job in self.jobs}

    def report_settings(self, stage: str) -> Config:
        """The tables that the leaderboards and the report read. Each entry's `tables` belong to one finished job."""
        pictures = stage == "report" and self.config["report"]["umap"]
        settings = {key: self.config[key] for key in ("plugins", "as_published")}
        if self.embedding:
            settings |= {"embedding": self._embedding_entries(self.embedding, pictures)}
            settings |= {"family_weights": self.config["embedding"]["family_weights"]}
        if self.perturbation:
            settings |= {"perturbation": self._perturbation_entries(self.perturbation)}
        return settings | {"code": code_hash(stage, tuple(self.config["plugins"]))}

    def report_inputs(self, stage: str) -> list[str]:
        settings = self.report_settings(stage)
        return [path for job in self.jobs for entry in settings[job] for path in entry["tables"].values()]

    @staticmethod
    def _embedding_entries(plan: EmbeddingPlan, pictures: bool) -> list[Config]:
        entries = []
        for method, dataset in plan.pairs():
            names = {"method": plan.methods[method], "dataset": plan.entries(method)[dataset].dataset}
            entries += [
                names | {"kind": group, "tables": plan.table_paths(group, method, dataset)}
                for group in plan.groups(method, dataset)
            ]
            entries += [
                names | {"kind": "umap", "tables": {"umap": plan.summary_path(method, dataset, "umap.csv")}}
            ] * pictures
        return entries

    @staticmethod
    def _perturbation_entries(plan: PerturbationPlan) -> list[Config]:
        entries = []

        def add(safe: str, prefix: str, model: str, kind: str, tables: dict[str, str]) -> None:
            dataset = plan.datasets[safe]
            names = {"dataset": dataset.name, "context": dataset.contexts[prefix] or ""}
            entries.append(names | {"model": dataset.models.get(model, model), "kind": kind, "tables": tables})

        for safe, dataset in plan.datasets.items():
            for prefix in dataset.contexts if dataset.options["ceiling"] else ():
                add(safe, prefix, "", "ceiling", result_paths(plan.folder(safe) + prefix, ceiling=True))
            for model in dataset.scored_models:
                for prefix in dataset.prefixes(model):
                    start, baseline = plan.folder(safe, model) + prefix, plan.baseline_folder(safe, model) + prefix
                    add(safe, prefix, model, "model", result_paths(start))
                    if model != BASELINE and dataset.options["baseline"] and dataset.options["subset"]:
                        add(safe, prefix, model, "subset_baseline", result_paths(baseline))
                    if model != BASELINE and "vcc2026_" in dataset.scores:
                        add(safe, prefix, model, "challenge_score", {"score": f"{start}vcc2026_score.csv"})
        return entries

    def input_files(self) -> list[str]:
        """Every file of the user's that the run reads."""
        paths = [path for job in self.jobs.values() for path in job.input_files()]
        return list(dict.fromkeys([*self.config["plugins"], *paths]))
