"""The plan of a whole run: both jobs, the metadata check, and what the report is made from."""

import os
from collections.abc import Mapping
from typing import Any

from cellgauge import registry
from cellgauge.errors import InputError, Problems, few
from cellgauge.perturbation.results import result_paths
from cellgauge.perturbation.settings import BASELINE
from cellgauge.plan.bundle import code_hash
from cellgauge.plan.config import Config, resolve
from cellgauge.plan.embedding import EmbeddingPlan
from cellgauge.plan.perturbation import PerturbationPlan


class Plan:
    def __init__(self, config: Mapping[Any, Any], name: str = "config") -> None:
        self.config = resolve(config, name)
        self.results = self.config["results"] = os.path.normpath(os.path.expanduser(self.config["results"]))
        self.config["plugins"] = [os.path.expanduser(path) for path in self.config["plugins"]]
        registry.load_plugins(self.config["plugins"])
        self.embedding = EmbeddingPlan(self.config) if "embedding" in self.config else None
        self.perturbation = PerturbationPlan(self.config) if "perturbation" in self.config else None
        self.jobs = {
            name: job for name, job in (("embedding", self.embedding), ("perturbation", self.perturbation)) if job
        }

    def check(self) -> list[str]:
        """Raise every problem that metadata can show; if there is none, say what will be run."""
        problems = Problems()
        for job in self.jobs.values():
            with problems.collect():
                job.check(problems)
        problems.raise_any()
        if braced := [path for path in self.input_files() if "{" in path]:
            raise InputError(
                f"{few(braced)}: Snakemake would read the braces as a wildcard. Rename the file, or link to it."
            )
        return [line for job in self.jobs.values() for line in job.describe()]

    def targets(self, job: str) -> list[str]:
        return self.jobs[job].targets() if job in self.jobs else []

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
