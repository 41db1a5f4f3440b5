"""How much memory the arrays of a summary take: for refusing early, and for asking a scheduler."""

from collections.abc import Collection

from cellgauge.inputs.limits import require_memory

#: Bytes for each perturbation × gene, while the summary is made and while it is compared.
BYTES_PER_ENTRY = {"means": 16, "variances": 24, "de": 56, "count_means": 8, "bulk": 24, "count_de": 64}


def summary_bytes(n_perturbations: int, n_genes: int, needs: Collection[str]) -> int:
    return (n_perturbations + 1) * n_genes * sum(BYTES_PER_ENTRY.get(need, 0) for need in needs)


def require_room(name: str, n_perturbations: int, n_genes: int, needs: Collection[str], n_summaries: int = 1) -> None:
    step = f"a summary of {n_perturbations:,} perturbations × {n_genes:,} genes"
    needed = n_summaries * summary_bytes(n_perturbations, n_genes, needs)
    require_memory(needed, name, step, "restrict `genes`, or choose a smaller profile")
