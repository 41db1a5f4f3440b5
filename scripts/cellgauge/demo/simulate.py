"""Seeded simulations, for the demo, the tests and the benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

CONTROL = "non-targeting"
LATENT_DIMS = 24
ROWS_PER_DRAW = 1000


def simulate_atlas(
    n_cells: int,
    n_dims: int,
    n_types: int = 20,
    n_batches: int = 4,
    *,
    batch_shift: float = 0.35,
    noise: float = 1.0,
    largest_share: float | None = None,
    seed: int = 0,
) -> AnnData:
    """Simulate an embedding, in X, of overlapping cell types of very unequal size, with batch shifts.

    The cells and their labels do not depend on `n_dims`, `batch_shift` or `noise`. Varying those therefore imitates
    different methods on the same data.
    """
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(1, n_types + 1)
    if largest_share is not None:
        shares[0] = shares[1:].sum() * largest_share / (1 - largest_share)
    types = rng.choice(n_types, n_cells, p=shares / shares.sum())
    batches = rng.integers(n_batches, size=n_cells)
    latent = (
        0.9 * rng.normal(size=(n_types, LATENT_DIMS))[types]
        + batch_shift * rng.normal(size=(n_batches, LATENT_DIMS))[batches]
        + noise * rng.normal(size=(n_cells, LATENT_DIMS))
    ).astype(np.float32)
    x = latent @ rng.standard_normal((LATENT_DIMS, n_dims), dtype=np.float32) / np.float32(LATENT_DIMS**0.5)
    x += np.float32(0.3) * rng.standard_normal(x.shape, dtype=np.float32)
    obs = pd.DataFrame(
        {
            "cell_type": pd.Categorical([f"type_{t:02d}" for t in types]),
            "batch": pd.Categorical([f"batch_{b}" for b in batches]),
        },
        index=[f"cell_{i}" for i in range(n_cells)],
    )
    return AnnData(x, obs=obs)


@dataclass(frozen=True)
class SimulatedScreen:
    """This simulates a perturbation screen whose effects range from none to strong.

    The counts are overdispersed and about 30 % non-zero, and the rows are shuffled.

    `seed` fixes the biology and `draw` the cells. `skill` is the share of each perturbation's own effect that
    is kept, the rest being noise; `specific` is the size of those effects, and `shared` of the response common to all.
    `labels` picks the perturbations that have cells, each as the singles that it combines; by default all singles.
    """

    n_perturbations: int
    cells_each: int
    n_controls: int
    n_genes: int
    seed: int = 0
    draw: int = 0
    skill: float = 1.0
    shared: float = 0.15
    specific: float = 0.9
    labels: tuple[tuple[int, ...], ...] = ()

    def predicted(self, skill: float = 0.8, draw: int = 1) -> SimulatedScreen:
        """Simulate a prediction of this screen: other cells, which keep the share `skill` of each true effect."""
        return replace(self, skill=skill, draw=draw)

    @cached_property
    def genes(self) -> list[str]:
        """Return the gene names: G00000, G00001 and so on."""
        return [f"G{g:05d}" for g in range(self.n_genes)]

    @property
    def _combinations(self) -> tuple[tuple[int, ...], ...]:
        return self.labels or tuple(zip(range(self.n_perturbations)))

    @cached_property
    def groups(self) -> np.ndarray:
        """Return each cell's perturbation, with the controls last. A single targets the gene of its number."""
        sizes = [self.cells_each] * len(self._combinations) + [self.n_controls]
        rng = np.random.default_rng([self.seed, self.draw, 1])
        return rng.permutation(np.repeat(np.arange(len(sizes)), sizes))

    @property
    def obs(self) -> pd.DataFrame:
        """Return the table of cells, with each cell's perturbation in `target_gene`."""
        names = [*("+".join(self.genes[single] for single in singles) for singles in self._combinations), CONTROL]
        labels = pd.Categorical.from_codes(self.groups, categories=names)
        return pd.DataFrame({"target_gene": labels}, index=[f"cell_{i}" for i in range(len(labels))])

    def _rates(self) -> np.ndarray:
        rng = np.random.default_rng([self.seed, 0])
        shape = (self.n_perturbations, self.n_genes)
        reach = np.linspace(0, 0.5, self.n_perturbations)[:, None] ** 2
        level = np.exp(rng.normal(-1.35, 1.5, self.n_genes))
        common = self.shared * rng.normal(size=self.n_genes)
        true, wrong = (self.specific * rng.normal(size=shape) * (rng.random(shape) < reach) for _ in range(2))
        effects = common + self.skill * true + (1 - self.skill) * wrong
        effects[np.diag_indices(self.n_perturbations)] -= 2 * self.skill
        if self.labels:
            effects = np.array([effects[[*singles]].sum(axis=0) for singles in self.labels])
        return np.vstack([level * np.exp(effects), level]).astype(np.float32)

    def blocks(self, logged: bool = False) -> Iterator[sparse.csr_matrix]:
        """Yield the counts in blocks of cells. With `logged`, cells are normalised to 10,000 and log1p is applied."""
        rates = self._rates()
        rng = np.random.default_rng([self.seed, self.draw, 2])
        for start in range(0, len(self.groups), ROWS_PER_DRAW):
            rate = rates[self.groups[start : start + ROWS_PER_DRAW]]
            rate *= rng.lognormal(0, 0.3, (len(rate), 1)).astype(np.float32)
            rate *= rng.standard_gamma(3, rate.shape, dtype=np.float32) / 3
            counts = sparse.csr_matrix(rng.poisson(rate).astype(np.float32))
            if logged:
                sizes = np.asarray(counts.sum(axis=1)).ravel() / np.float32(1e4)
                counts.data = np.log1p(counts.data / np.repeat(sizes, np.diff(counts.indptr)))
            yield counts

    def anndata(self, logged: bool = False) -> AnnData:
        """Return the whole screen as an AnnData, with X as `blocks` gives it."""
        x = sparse.vstack(list(self.blocks(logged)), format="csr")
        return AnnData(x, obs=self.obs, var=pd.DataFrame(index=self.genes))
