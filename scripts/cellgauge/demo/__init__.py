"""Data that needs no download."""

#: The workflow makes these when a config names them.
DEMO_FILES = {
    name: f"results/demo/{name}.h5ad" for name in ("pbmc", "atlas", "screen_real", "screen_good", "screen_poor")
}
