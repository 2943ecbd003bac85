"""Names for the array types that the stages pass to each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bits = NDArray[np.uint8]
"""One bit per element."""
SoftBits = NDArray[np.float32]
"""Log-likelihood ratios, positive for 0."""
Samples = NDArray[np.complex64]
