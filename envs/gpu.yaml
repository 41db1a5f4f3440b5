# For the GPU rules alone. RAPIDS is large and holds numba, NumPy and pandas back, so it chooses their versions.
# The distance stages need only CuPy; rapids-singlecell serves the Wilcoxon test and `flavor: rapids`.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - rapids-singlecell-cu12[rapids]==0.18.1
      # Left open, these two can resolve to an old cuGraph, and to a numba that cannot load the chosen NumPy.
      - cugraph-cu12==26.10.*
      - numba>=0.64
      - anndata
      - h5py
      - hdf5plugin
      - igraph
      - pandas
      - psutil
      - pyarrow
      - threadpoolctl
      - tqdm
      - xxhash
      - zarr>=3.5
