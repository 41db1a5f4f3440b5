"""The benchmark's inputs, simulated from seeds and kept between runs."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData, concat

from cellgauge.demo.simulate import SimulatedScreen, simulate_atlas
from cellgauge.kernels.blocks import Block, RowBlocks
from cellgauge.kernels.threads import spans
from cellgauge.outputs.atomic import atomic
from cellgauge.outputs.h5ad import write_h5ad


@dataclass(frozen=True)
class Atlases:
    """A folder of embeddings."""

    cells: tuple[int, ...]
    dims: int
    types: int = 20
    batches: int = 4
    largest_share: float | None = None

    def make(self, work):
        folder = Path(
            work,
            f"atlas_{len(self.cells)}x{max(self.cells)}_{self.dims}_{self.types}_{self.batches}_{self.largest_share}",
        )
        for seed, n in enumerate(self.cells):
            if not (path := folder / f"tissue{seed}.h5ad").exists():
                write_h5ad(
                    path,
                    simulate_atlas(n, self.dims, self.types, self.batches, largest_share=self.largest_share, seed=seed),
                )
        return folder


@dataclass(frozen=True)
class Screens:
    """A real and a predicted screen."""

    perturbations: int = 100
    cells_each: int = 200
    controls: int = 4000
    genes: int = 8000
    logged: bool = True
    #: csr, csc, gzip, or dense, which is a prediction with no zeros
    layout: str = "csr"

    def make(self, work):
        real = SimulatedScreen(self.perturbations, self.cells_each, self.controls, self.genes)
        stem = "_".join(map(str, ["screen", *vars(self).values()]))
        paths = [Path(work, f"{stem}_{side}.h5ad") for side in ("real", "pred")]
        if self.layout == "dense":
            paths[0] = replace(self, layout="csr").make(work)[0]
        for path, screen in zip(paths, (real, real.predicted()), strict=True):
            if not path.exists():
                self._write(path, screen)
        return paths

    def embedded(self, work):
        """An embedding of the real screen's cells."""
        if not (path := Path(work, f"embedded_{self.make(work)[0].name}")).exists():
            obs = SimulatedScreen(self.perturbations, self.cells_each, self.controls, self.genes).obs
            write_h5ad(path, AnnData(simulate_atlas(len(obs), 50).X, obs))
        return path

    def _write(self, path, screen):
        if self.layout == "csr":  # block by block, as it may not fit in memory
            parts = screen.blocks(self.logged)

            def load(_):
                part = next(parts)
                return Block(part.indptr, part.indices, part.data)

            blocks = RowBlocks(self.genes, spans(len(screen.groups), 1000), load)
            write_h5ad(path, AnnData(obs=screen.obs, var=pd.DataFrame(index=screen.genes)), blocks)
            return
        adata = screen.anndata(self.logged)
        if self.layout == "dense":
            adata.X = (
                adata.X.toarray() + np.random.default_rng(0).random(adata.shape, np.float32) / 100 + np.float32(1e-6)
            )
        if self.layout == "csc":
            adata.X = adata.X.tocsc()
        with atomic(path) as partial:
            adata.write_h5ad(partial, compression="gzip" if self.layout == "gzip" else None)


@dataclass(frozen=True)
class Lines:
    """A real and a predicted screen of cell lines, each 20 perturbations × 50 cells, 200 controls and 2,000 genes."""

    contexts: int
    #: The lines' cells are in no order, as when they were grown together.
    pooled: bool = False

    def make(self, work):
        paths = [Path(work, f"lines_{self.contexts}_{self.pooled}_{side}.h5ad") for side in ("real", "pred")]
        real = [SimulatedScreen(20, 50, 200, 2000, seed=seed) for seed in range(self.contexts)]
        for path, screens in zip(paths, (real, [screen.predicted() for screen in real]), strict=True):
            if not path.exists():
                lines = {f"line{screen.seed}": screen.anndata() for screen in screens}
                cells = concat(lines, label="line", index_unique="-")
                order = np.random.default_rng(0).permutation(cells.n_obs)
                write_h5ad(path, cells[order].copy() if self.pooled else cells)
        return paths


@dataclass(frozen=True)
class RealFiles:
    """Files under CELLGAUGE_TEST_DATA."""

    names: tuple[str, ...]

    def make(self, work):
        paths = [Path(os.environ["CELLGAUGE_TEST_DATA"], "data", name).absolute() for name in self.names]
        if len(paths) > 1:
            return paths
        link = Path(work, paths[0].stem, paths[0].name)
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(paths[0])
        return link.parent
