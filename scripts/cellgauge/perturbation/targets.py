"""Which genes a perturbation targets. Several metrics leave them out, as knocking a gene down is no prediction."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cellgauge.errors import InputError, few
from cellgauge.inputs.labels import as_text
from cellgauge.inputs.screen import Screen
from cellgauge.inputs.text import UserTable
from cellgauge.perturbation.settings import TargetSettings


@dataclass(frozen=True)
class Targets:
    """The target genes of each perturbation, as columns among the scored genes."""

    #: For each perturbation, the columns of its target genes.
    columns: list[list[int]]
    n_genes: int

    @property
    def n_resolved(self) -> int:
        """The number of perturbations that have at least one target among the scored genes."""
        return sum(map(bool, self.columns))

    def mask(self) -> np.ndarray:
        """Make a perturbations × genes array that is True at each perturbation's targets."""
        mask = np.zeros((len(self.columns), self.n_genes), bool)
        for row, columns in zip(mask, self.columns, strict=True):
            row[columns] = True
        return mask

    @staticmethod
    def resolve(real: Screen, perturbations: Sequence[str], genes: Sequence[str], settings: TargetSettings) -> Targets:
        """Find each perturbation's targets among `genes`.

        A label leads to genes through `target_gene_map` or the real file's `gene_col`, or else is taken as a gene's
        name, as is each value that it was joined from. `A+B` names the genes of both parts.
        """
        column = {gene: i for i, gene in enumerate(genes)}
        columns_of = defaultdict(list, {gene: [i] for gene, i in column.items()})
        for gene, stored in zip(real.genes, real.stored_genes, strict=True):
            if gene != stored and gene in column:  # a repeated name
                columns_of[stored].append(column[gene])
        names_of: dict[str, set[str]] = defaultdict(set)
        if settings.gene_col and settings.gene_col in real.file.keys["obs"]:
            named = real.file.column(settings.gene_col, "gene_col")
            for label, gene in np.unique(np.stack([real.labels.codes, named.codes]), axis=1).T:
                if label >= 0 and gene >= 0:
                    names_of[real.labels.names[label]].add(named.names[gene])
        elif settings.gene_col:
            for gene, symbol in zip(
                real.genes, real.file.column(settings.gene_col, "gene_col", "var").texts(), strict=True
            ):
                if gene in column:
                    columns_of[symbol].append(column[gene])
        names_of.update(_read_map(settings.target_gene_map, real))

        def find(name: str) -> list[int]:
            if columns_of[name]:
                return columns_of[name]
            parts = (part.strip() for part in name.split("+"))
            return [i for part in parts for target in names_of.get(part, [part]) for i in columns_of[target]]

        targets = [
            {i for name in names_of.get(label, real.values_of(label)) for i in find(name)} for label in perturbations
        ]
        return Targets([sorted(columns) for columns in targets], len(genes))


def _read_map(source: str | Mapping[str, str | Sequence[str]] | None, real: Screen) -> dict[str, set[str]]:
    """Read `target_gene_map`, a mapping or a table, as the gene names of each label."""
    if not source:
        return {}
    if isinstance(source, Mapping):
        pairs = [
            (label, gene) for label, genes in source.items() for gene in ([genes] if isinstance(genes, str) else genes)
        ]
    else:
        table = UserTable(source, "the target gene map").load("perturbation", "gene")
        pairs = list(zip(table.labels("perturbation").texts(), table.labels("gene").texts(), strict=True))
    names: dict[str, set[str]] = defaultdict(set)
    for label, gene in pairs:
        names[as_text(label)].add(gene)
    if not names.keys() & {part.strip() for label in real.labels.names for part in (label, *label.split("+"))}:
        where = source if isinstance(source, str) else "`target_gene_map`"
        raise InputError(
            f"{where}: none of its perturbations ({few(names)}) is in {real.name}. Use that file's labels."
        )
    return names
