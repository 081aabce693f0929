"""Names for the arrays that hold one entry a node."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Rows = slice | NDArray[np.intp]
"""Which nodes a question is about: anything that indexes a column."""
