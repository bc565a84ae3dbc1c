"""Figures for sentences, with no more digits than a reader can use."""

import math

import numpy as np
from numpy.typing import ArrayLike

from foldwise.formatting import number
from foldwise.messages import say


def roughly(value: float) -> str:
    """Three digits, also of a large number."""
    return number(float(f"{value:.3g}"), 3)


def alike(values: ArrayLike, *, shares: bool = False) -> list[str]:
    """Each value, rounded at one place that tells them apart; and last, the gap that they span."""
    values = np.asarray(values, float) * (100 if shares else 1)
    largest = np.abs(values).max() or 1.0
    gap = max(np.ptp(values) or largest, largest * 1e-9)
    if not np.isfinite(gap):
        return [number(value) for value in (*values, gap)]
    decimals = 1 - math.floor(math.log10(gap))
    if shares:
        decimals = max(0, decimals - int(gap >= 3 * 10.0 ** (1 - decimals) and largest >= 10))
    else:
        decimals = max(decimals, 2 - math.floor(math.log10(largest)))
    rounded = [round(value, decimals) + 0.0 for value in values.tolist()]
    *texts, apart = (
        f"{value:,.{decimals}f}" if 0 < decimals < 7 else number(value, 12)
        for value in (*rounded, round(max(rounded) - min(rounded), decimals))
    )
    if shares:
        # Rounding must not make a chance look like none, or like a certainty.
        unit = 10.0**-decimals
        for at, (value, near) in enumerate(zip(values, rounded, strict=True)):
            if near in (0, 100) and value != near:
                texts[at] = f">{100 - unit:.{decimals}f}" if near else f"<{unit:.{decimals}f}"
        return [*(f"{text}%" for text in texts), say("{gap} percentage points", gap=apart)]
    return [*texts, apart]
