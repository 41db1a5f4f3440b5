"""The Python interface: paths or AnnData in, pandas frames out."""
