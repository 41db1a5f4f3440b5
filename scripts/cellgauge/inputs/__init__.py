"""Read and check .h5ad files, DE tables and gene lists."""
