"""What a model is asked to contain, from `--features` or from a formula."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import Struct

from foldwise.columns.derived.expressions import Derivation
from foldwise.columns.transforms import TransformName


class Atom(Struct, frozen=True, gc=False):
    """One column inside a term."""

    column: str
    transforms: tuple[TransformName, ...] = ()  # innermost first
    power: int = 1
    basis: str = "power"  # its key in `design.bases.BASES`
    df: int = 0  # how many columns any other basis has, as in ns(x, df)
    as_label: bool = False
    is_smooth: bool = False  # inside s(), while a formula is being parsed
    baseline: str | None = None
    knots: tuple[float, ...] = ()  # a spline's inner ones, if the formula chose them
    period: float | None = None  # of a curve that joins up, as in s(x, period=24)
    as_words: bool = False  # free text, as in words(review)

    @property
    def plain(self) -> "Atom":
        """The transformed column alone, as the profile knows it."""
        return Atom(self.column, self.transforms)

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
    shapes: tuple[tuple[Atom, ...], ...] = ()  # the plain atoms inside each s(), with any period
    offsets: tuple[Atom, ...] = ()  # each is added to the margin as it is
    absorbed: tuple[str, ...] = ()  # the columns after `|`, whose levels are fixed effects
    derived: tuple[Derivation, ...] = ()  # the atoms' columns that are computed from others
    random: tuple[str, ...] = ()  # the columns in (1 | group), whose levels have random intercepts

    @property
    def atoms(self) -> list[Atom]:
        """Those of every term, in order."""
        return [atom for term in self.terms for atom in term]

    @property
    def features(self) -> list[str]:
        """The columns that the terms use, each once."""
        return list(dict.fromkeys(atom.column for atom in self.atoms))

    @property
    def groupings(self) -> tuple[str, ...]:
        """The labels whose levels have effects, but no terms."""
        return (*self.absorbed, *self.random)

    def sources(self, columns: Iterable[str]) -> list[str]:
        """The table's own columns behind these."""
        behind = {own.name: own.expression.sources for own in self.derived}
        return list(dict.fromkeys(s for name in columns for s in behind.get(name, [name])))
