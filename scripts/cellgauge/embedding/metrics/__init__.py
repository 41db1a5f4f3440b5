"""The built-in embedding metrics, in the order of the long tables.

Planning a run imports this package, so each metric imports its slow libraries when it is called.
"""

# isort: off
from cellgauge.embedding.metrics import clustering, structure, kbet, mixing, scib  # noqa: F401
