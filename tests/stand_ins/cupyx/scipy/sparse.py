"""anndata imports these names wherever it finds CuPy."""

csc_matrix, csr_matrix, spmatrix = (type(name, (), {}) for name in ("csc_matrix", "csr_matrix", "spmatrix"))
