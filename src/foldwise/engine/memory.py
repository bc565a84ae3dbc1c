"""How much is computed at once."""

from dataclasses import dataclass

import numpy as np

# Up to this many parameters, a square matrix of them is affordable.
NARROW = 2000
_MOST_STORED_PRODUCTS = 100_000_000
_USUAL_BYTES = 1.2e9  # what batches of models take with no memory limit
# Numbers held at once with no limit: coefficients, Newton's state, its Hessians, and new Hessians.
_BATCH, _WAVE, _WAVE_HESSIANS, _NEW_HESSIANS = 6_000_000, 1_200_000, 40_000_000, 16_000_000
_BASES = 24_000_000  # and the vectors of Lanczos's method

# Numbers in one piece of a block. These keep a thread's scratch in cache, whatever the limit.
MARGINS_PER_LOSS, MARGINS_PER_PIECE = 70_000, 2_000_000
WHITENED_PER_PIECE, PRECISE_PER_PIECE = 1_000_000, 32_768


def is_narrow(width: int, cells: int) -> bool:
    """Whether each cell's cross-products can be kept."""
    return width <= NARROW and cells * width**2 <= _MOST_STORED_PRODUCTS


@dataclass(frozen=True)
class MemoryPlan:
    """Under a memory limit, every batch of models shrinks by the same share."""

    spare_bytes: float = np.inf

    def _scaled(self, count: float) -> int:
        return max(1, int(min(1.0, self.spare_bytes / _USUAL_BYTES) * count))

    def batches(self, trains: int, parameters_each: int) -> list[slice]:
        """The training sets whose models are solved, or scored, together."""
        step = self._scaled(_BATCH / parameters_each)
        return [slice(first, first + step) for first in range(0, trains, step)]

    def wave(self, parameters: int, *, with_hessians: bool) -> int:
        """How many models take Newton steps together."""
        most = max(32, _WAVE_HESSIANS // parameters**2) if with_hessians else np.inf
        return self._scaled(min(_WAVE // parameters, most))

    def basis_vectors(self, parameters: int) -> int:
        """How many vectors all the paths of Lanczos's method may keep."""
        return self._scaled(_BASES / parameters)

    def hessians(self, parameters: int) -> int:
        """How many Hessians one pass computes."""
        return self._scaled(_NEW_HESSIANS / parameters**2)
