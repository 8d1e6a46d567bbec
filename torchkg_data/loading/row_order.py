"""Marks predictions that have been put back in the order of a dataset's rows."""

from typing import Any

import numpy as np


class InRowOrder(np.ndarray[Any, Any]):
    """An array whose rows are in the input's order, and not in that of a pass over the batches."""
