"""How the hot loops are compiled.

numba keeps the machine code beside the source or, where that is read-only, in the user's cache folder.
It notices edits to a function's own file only, so a compiled function calls no compiled function of another file.
"""

import numba

jit = numba.njit(cache=True, nogil=True, error_model="numpy")
#: May reorder sums, which lets them use vector instructions. Infinity and NaN keep their meaning.
jit_reordered = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
#: For the helpers of such a function. A helper compiled on its own sums in one order on the run that compiles it,
#: and in another on those that load its caller from the cache.
inlined = numba.njit(inline="always")
