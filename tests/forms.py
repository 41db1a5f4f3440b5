"""The same cells in the forms that people store them in, and what a model might make of them."""

import numpy as np
import pandas as pd
from anndata import AnnData

from support import CONTROL


def counts(draw=0, depth=4000, n_genes=240, biology=0):
    """Six knockdowns of 40 cells, and 120 controls. Each draw has new cells from the same truth."""
    truth, rng = np.random.default_rng(biology), np.random.default_rng([draw, 1])
    rates = np.tile(truth.lognormal(0, 1, n_genes), (7, 1))
    rates[:6] *= 2 ** (
        np.random.default_rng(7).normal(size=(6, n_genes)) * (np.arange(n_genes) % 8 == np.arange(6)[:, None])
    )
    groups = np.repeat(np.arange(7), [40] * 6 + [120])
    shares = (rates / rates.sum(axis=1, keepdims=True))[groups]
    genes = [f"G{gene}" for gene in range(n_genes)]
    obs = pd.DataFrame({"target_gene": np.array([*genes[:6], CONTROL])[groups]}, [f"c{i}" for i in range(len(groups))])
    x = rng.poisson(shares * rng.lognormal(np.log(depth), 0.25, (len(groups), 1)))
    return AnnData(x.astype(np.float32), obs=obs, var=pd.DataFrame(index=genes))


def with_values(adata, values):
    return AnnData(np.asarray(values, np.float32), obs=adata.obs.copy(), var=adata.var.copy())


def median_total(adata):
    return float(np.median(adata.X.sum(axis=1)))


def logged(adata, total=1e4, base=np.e, stated=False):
    """`stated` records the base as scanpy does."""
    result = with_values(adata, np.log1p(adata.X / adata.X.sum(axis=1, keepdims=True) * total) / np.log(base))
    result.uns |= {"log1p": {"base": base}} if stated else {}
    return result


def mean_rows(adata):
    means = adata.to_df().astype(float).groupby(adata.obs.target_gene.to_numpy(str)).mean()
    obs = pd.DataFrame({"target_gene": means.index}, means.index)
    return AnnData(np.array(means, np.float32), obs=obs, var=adata.var.copy(), uns=adata.uns)


def noisy(adata, share=0.01):
    return with_values(adata, adata.X * np.random.default_rng(0).normal(1, share, adata.shape))


def perturbed(adata):
    return adata[adata.obs.target_gene != CONTROL].copy()


def panel(adata):
    return adata[:, :60].copy()


def on_the_right_scale(cells):
    """What models, good and bad, make of logged `cells`."""
    x, rng = cells.X, np.random.default_rng(0)

    def by_group(values):
        return pd.DataFrame(values).groupby(cells.obs.target_gene.to_numpy(str)).transform("mean").to_numpy()

    control = x[cells.obs.target_gene == CONTROL].mean(axis=0)
    values = {
        "noise of 10 %": x * rng.normal(1, 0.1, x.shape),
        "noise of 0.3": x + rng.normal(0, 0.3, x.shape),
        "noise of 1": x + rng.normal(0, 1, x.shape),
        "rounded": np.round(x + rng.normal(0, 0.2, x.shape), 2),
        "smoothed as logs": (x + by_group(x)) / 2,
        "smoothed as counts": np.log1p(by_group(np.expm1(x))) * rng.normal(1, 0.02, x.shape),
        "the mean in every cell": by_group(x),
        "wrong for each gene": by_group(x) + rng.normal(0, 0.15, x.shape[1]),
        "shrunk": 0.9 * x * rng.normal(1, 0.02, x.shape),
        "no change": np.tile(control, (len(x), 1)),
        "hardly any change": control + (by_group(x) - control) / 100,
        "shifted controls": by_group(x) + 0.5 * (cells.obs.target_gene == CONTROL).to_numpy()[:, None],
        "random": rng.random(x.shape),
    }
    models = {name: with_values(cells, np.maximum(own, 0)) for name, own in values.items()}
    return models | {"means": mean_rows(cells), "means, no control": mean_rows(perturbed(cells))}
