# The versions of uv.lock, so that jobs give the same numbers either way; a test keeps the two in step.
# It has both CPU extras. cellgauge itself is not here: a job imports the copy that launched it.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - anndata==0.14.0
      - h5py==3.16.0
      - hdf5plugin==7.1.0
      - igraph==1.0.0
      - jinja2==3.1.6
      - joblib==1.6.0
      - jsonschema==4.26.0
      - leidenalg==0.12.0
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.5.5
      - pandas==3.1.2
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pyyaml==6.0.5
      - scanpy==1.13.1
      - scib-metrics==0.6.1
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - threadpoolctl==3.8.0
      - tqdm==4.70.2
      - xxhash==4.1.0
      - zarr==3.5.0
