"""What a model is asked to contain, from `--features` or from a formula."""

from dataclasses import dataclass
from typing import Literal

Transform = Literal["log", "log2", "log10", "log1p", "sqrt"]


@dataclass(frozen=True)
class Atom:
    """One column inside a term."""

    column: str
    transforms: tuple[Transform, ...] = ()  # innermost first
    power: int = 1
    spline_df: int = 0  # above 0: a natural cubic spline with this many columns
    as_label: bool = False
    baseline: str | None = None

    @property
    def name(self) -> str:
        """The transformed column, as in `log(area)`."""
        name = self.column
        for transform in self.transforms:
            name = f"{transform}({name})"
        return name


@dataclass(frozen=True)
class Formula:
    """Each term is a product of atoms. A term has at most one atom of each name."""

    target: Atom
    terms: tuple[tuple[Atom, ...], ...]
    intercept: bool = True
