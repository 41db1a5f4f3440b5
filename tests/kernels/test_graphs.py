import numpy as np
import pytest
import scanpy as sc
from scanpy.neighbors._connectivity import umap as scanpy_connectivities
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cellgauge.kernels import diffusion
from cellgauge.kernels.graph import connectivities
from cellgauge.kernels.leiden import NumpyStream, partitioner
from cellgauge.kernels.neighbours import exact_neighbours
from cellgauge.kernels.threads import use_threads
from support import assert_near, atlas

# scanpy compiles UMAP's code once for each process.
pytestmark = pytest.mark.xdist_group("scanpy")


def graphs(x, k):
    rows, distances = exact_neighbours(x, k)
    return connectivities(rows, distances), scanpy_connectivities(
        rows, distances.astype(np.float32), n_obs=len(x), n_neighbors=k
    )


def assert_leiden_is_scanpys(adata, weights, resolutions, flavor="igraph", seed=0):
    with use_threads(2):
        found = partitioner(sparse.csr_array(weights).sorted_indices(), flavor)([(own, seed) for own in resolutions])
    adata.obsp["weights"] = weights
    for resolution, clusters in zip(resolutions, found, strict=True):
        sc.tl.leiden(adata, resolution, use="obsp.weights", flavor=flavor, n_iterations=2, random_state=seed)
        np.testing.assert_array_equal(clusters, adata.obs.leiden.astype(int))


@pytest.mark.parametrize(("scale", "k"), [(1, 15), (1e-3, 15), (1e4, 50)])
def test_connectivities_are_scanpys(scale, k):
    x = atlas(500).X * np.float32(scale)
    x[:30] = x[0]
    ours, theirs = graphs(x, k)
    assert abs(ours - theirs).max() < 1e-5


@pytest.mark.parametrize(("flavor", "seed"), [("igraph", 0), ("igraph", 7), ("leidenalg", 0)])
def test_leiden_is_scanpys_cell_for_cell(flavor, seed):
    adata = atlas(1500, n_types=12, noise=1.6)
    assert_leiden_is_scanpys(adata, graphs(adata.X, 15)[1], [0.1, 0.7, 1.5, 3.0], flavor, seed)


@pytest.mark.parametrize("name", ["cell_lines", "stephenson"])
def test_large_real_files_have_scanpys_graph_and_its_partitions(shared, name):
    adata = sc.io.read_h5ad(shared / f"data/embeddings/pca/{name}.h5ad")
    ours, theirs = graphs(adata.X, 15)
    assert abs(ours - theirs).max() < 1e-5
    assert_leiden_is_scanpys(adata, theirs, [0.1, 0.6, 2.0])


def test_the_stream_is_random_states():
    stream, state = NumpyStream(3), np.random.RandomState(3)
    for draw in range(40_000):  # past the draws that are kept
        if draw % 3:
            assert stream.getrandbits(32) == state.tomaxint() & (2**32 - 1)
        else:
            assert stream.random() == state.random()


def test_the_iterative_eigensolver_gives_the_dense_ones_space(monkeypatch):
    weights = connectivities(*exact_neighbours(atlas(900, n_types=1).X, 50))
    iterative = diffusion.diffusion_space(weights, np.zeros(900), 100)
    monkeypatch.setattr(diffusion, "DENSE_UP_TO", 900)
    dense = diffusion.diffusion_space(weights, np.zeros(900), 100)
    assert_near(iterative @ iterative.T, dense @ dense.T, atol=1e-7)


@pytest.mark.parametrize("n_types", [1, 6])
def test_float32_leaves_nearly_every_cell_its_neighbours_in_the_diffusion_space(monkeypatch, n_types):
    weights = connectivities(*exact_neighbours(atlas(2400, n_types=n_types).X, 50))
    components, found = connected_components(weights)[1], []
    for threshold in (0, np.inf):
        monkeypatch.setattr(diffusion, "FLOAT32_FROM", threshold)
        found.append(np.sort(exact_neighbours(diffusion.diffusion_space(weights, components, 100), 71)[0]))
    assert (found[0] == found[1]).all(axis=1).mean() > 0.995
