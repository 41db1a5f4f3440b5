# For the GPU rules alone. RAPIDS is large and holds numba, NumPy and pandas back, so it chooses their versions.
# The distance stages need only CuPy; rapids-singlecell serves the Wilcoxon test and `flavor: rapids`.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - rapids-singlecell-cu12[rapids]==0.18.1
      - anndata
      - h5py
      - igraph
      - numba
      - psutil
      - pyarrow
      - threadpoolctl
      - tqdm
