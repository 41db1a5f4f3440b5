"""One context's tables in a folder of their own, under cell-eval's names, as the command and Python write them."""

import os
from dataclasses import dataclass

from cellgauge.hashing import digest
from cellgauge.inputs.digests import part_digests
from cellgauge.inputs.reads import identity
from cellgauge.inputs.screen import Screen
from cellgauge.outputs.ledger import Ledger
from cellgauge.outputs.tables import Table, write_table
from cellgauge.perturbation.evaluation import Evaluation
from cellgauge.perturbation.results import Results, result_paths

#: Settings that leave the real cells, as they are scored, the same.
_APART_FROM_THE_CELLS = ("metrics", "needs", "ceiling_seed", "device", "gpu_de", "plugins", "subset")


@dataclass
class ContextTables:
    evaluation: Evaluation
    ledger: Ledger
    #: The folder with its slash, then the context's prefix.
    start: str
    #: Whether a ceiling holds only beside results of the same metrics. In Python, each call names its own.
    one_profile: bool

    def write_results(self, results: Results, challenge: Table | None = None, basename: str = "results.csv") -> None:
        """With the DE tables and the challenge's score. What an earlier run left that no longer fits is removed."""
        from cellgauge.perturbation.de_tables import write_de_table

        evaluation, needs = self.evaluation, self.evaluation.settings.needs
        tests = {}
        for side, screen, summary in (
            ("real", evaluation.real, evaluation.truth),
            ("pred", evaluation.prediction, evaluation.predicted),
        ):
            if "de" in needs and screen and screen.source.de is None:  # the user's own is not written again
                tests[f"{self.start}{side}_de.csv"] = summary, "de"
            if "count_de" in needs:
                tests[f"{self.start}vcc2026_{side}_de.csv"] = summary, "count_de"
        scores = {f"{self.start}vcc2026_score.csv": challenge} if challenge else {}
        real = self._real_facts()
        run = self._named(
            run=[real, evaluation.settings.metrics, *map(_version, (evaluation.prediction, evaluation.train))]
        )
        paths = result_paths(self.start, basename=basename)
        with self.ledger.writing([*tests, *scores], run), self.ledger.writing(paths.values(), {}):
            for path, (summary, test) in tests.items():
                write_de_table(path, summary, test)
            for path, table in scores.items():
                write_table(path, table)
            results.write(paths)
        if basename == "results.csv":  # results under another name stand beside the usual ones, and outdate nothing
            self.ledger.remove_outdated(run | real)

    def write_ceiling(self, ceiling: Results, basename: str = "ceiling_results.csv") -> None:
        paths = result_paths(self.start, basename=basename)
        with self.ledger.writing(paths.values(), self._real_facts() if basename == "ceiling_results.csv" else {}):
            ceiling.write(paths)

    def _real_facts(self) -> dict[str, str]:
        settings = self.evaluation.settings
        cells = {key: value for key, value in vars(settings).items() if key not in _APART_FROM_THE_CELLS}
        facts = self._named(real=[_version(self.evaluation.real), cells])
        return facts | (self._named(metrics=settings.metrics) if self.one_profile else {})

    def _named(self, **facts: object) -> dict[str, str]:
        """Each context's tables stand or fall by themselves."""
        return {os.path.basename(self.start) + name: digest([value]) for name, value in facts.items()}


def _version(screen: Screen | None) -> object:
    if screen is None:
        return None
    path, layer = screen.source.path, screen.source.layer
    content = identity(path) if isinstance(path, str | os.PathLike) else part_digests(path, [f"layers/{layer or ''}"])
    return content, digest([screen.labels.codes, screen.labels.names, screen.genes]), layer, screen.source.input_type
