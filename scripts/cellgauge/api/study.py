"""A whole study in Python: several methods or models, their leaderboard, and the report."""

import html
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from cellgauge.outputs.tables import stack
from cellgauge.perturbation.results import Results
from cellgauge.pipeline.plan import Plan
from cellgauge.pipeline.records import ResultsFolder
from cellgauge.pipeline.runner import Product, Runner
from cellgauge.pipeline.tidy import writing_to
from cellgauge.ranking.embeddings.mean_rank import stacked
from cellgauge.registry import SECTIONS
from cellgauge.report.ending import MAIN_BOARDS, top_of_the_boards

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from cellgauge.report.page import Report

NOTEBOOK_FRAME = "width: 100%; height: 80vh; border: 0"


class Study:
    """The results of a study, in memory. `run_study`, `compare_embeddings` and `compare_predictions` return one.

    A notebook shows it as the report, and `print` as the top of each leaderboard. Nothing is written until `save`.

    Attributes
    ----------
    errors
        With `allow_missing`, the message of each step that failed.
    """

    def __init__(self, plan: Plan, num_threads: int = -1) -> None:
        self._plan = plan
        with plan.in_use(num_threads):
            plan.check()
            plan.require_room()
            runner = Runner(tolerated=Exception if plan.config["allow_missing"] else ())
            self._values = dict(runner.stream([*plan.tables(*SECTIONS), plan.leaderboards, plan.provenance]))
        self.errors: list[str] = runner.errors
        self._failures = runner.failures

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The leaderboard, best first. A study of both sections has one under the other, with a column `section`."""
        made = self._values[self._plan.leaderboards]
        boards = {section: made[MAIN_BOARDS[section]] for section in self._plan.sections}
        if len(boards) == 1:
            return next(iter(boards.values())).copy()
        return pd.concat(boards, names=["section"]).reset_index(0).reset_index(drop=True)

    @property
    def verdict(self) -> str:
        """For each section, one sentence: who leads, whether that is established, and who else could be first."""
        boards = self._values[self._plan.leaderboards]
        return "\n".join(boards[f"{section}_verdicts"].verdict[0] for section in self._plan.sections)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table by name. They are copies, so changing one changes nothing that `save` writes.

        Those of the folder leaderboard/ have the names of their files. Behind them are `embedding_metrics` and
        `embedding_per_label`, and `perturbation_results` and `perturbation_undefined`, each for all methods or models.
        """
        boards = self._values[self._plan.leaderboards]
        tables = {name: boards[name].copy() for name in self._plan.leaderboards.outputs}
        if entries := self._plan.embedding_entries:
            files = {entry: self._values.get(step) for entry, step in entries.items()}
            tables |= {f"embedding_{kind}": stacked(files, kind) for kind in ("metrics", "per_label")}
        if screens := self._plan.screen_entries:
            models = {
                (*entry[:3], entry.run): self._values[step]
                for entry, step in screens.items()
                if entry.kind == "results" and not entry.beside and step in self._values
            }
            tables |= {"perturbation_results": _by_model(models, "values")}
            tables |= {"perturbation_undefined": _by_model(models, "undefined")}
        return tables

    @property
    def figures(self) -> dict[str, Figure]:
        """The report's main figures, by the names of their files. They are drawn when first asked for."""
        return {name: drawn.figure for name, drawn in self._report.figures.items()}

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write what the workflow writes, but for its summaries and logs.

        Parameters
        ----------
        folder
            It is made if need be. Tables of ours in it that this study outdates are removed, and nothing else is.

        Returns
        -------
        pathlib.Path
            The report's path.
        """
        plan, results = self._plan, ResultsFolder(os.path.expanduser(folder), self._plan.input_files())
        values = self._values | {plan.report: self._report}
        with plan.in_use(), writing_to(results, plan):
            for step in [*plan.tables(*SECTIONS), *plan.last_steps]:
                results.clear(step)
                if step in values:
                    results.save(step, values[step], lineage=None)
        return Path(results.path(plan.report.outputs["page"]))

    def __repr__(self) -> str:
        return "\n".join([*top_of_the_boards(self._values[self._plan.leaderboards]), *self.errors])

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and the notebook's apart, and the base keeps its links within the frame."""
        page = self._report.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return f'<iframe title="cellgauge report" style="{NOTEBOOK_FRAME}" srcdoc="{html.escape(page)}"></iframe>'

    @cached_property
    def _report(self) -> Report:
        runner = Runner()
        runner.failures = self._failures
        runner.held |= {step: Product(value, {}) for step, value in self._values.items()}
        with self._plan.in_use():
            return runner.make_alone(self._plan.report)


def _by_model(models: Mapping[Any, Results], table: str) -> pd.DataFrame:
    """One table of every model's results, each row starting with its data set, context, model and run."""
    frames = []
    for (dataset, context, model, run), results in models.items():
        rows = getattr(results, table)
        names = pd.DataFrame({"dataset": dataset, "context": context, "model": model, "run": run}, rows.index)
        frames.append(pd.concat([names, rows], axis=1))
    return stack(frames, ["dataset", "context", "model", "run"])
