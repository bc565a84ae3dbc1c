"""From one smooth fit to a few lookup tables, on the same rows.

Each effect's bands are those that follow it at the least cost in loss. The smooth effect has less
noise than the rows, so breaks are steady. The tables' values are then fitted together, with the
smooth effects as their likeliest shapes.
"""

from dataclasses import replace

import numpy as np

from foldwise.fitting.catalogue import Catalogue
from foldwise.fitting.fit import Effort, Fit
from foldwise.fitting.tables import Shape, identify, tabulate
from foldwise.numerics.arrays import Array
from foldwise.numerics.interpolation import interpolate, locate
from foldwise.numerics.segments import best_runs, explained, roundest, roundest_days
from foldwise.terms.axis import Axis
from foldwise.terms.bands import BandAxis, label_bands, number_bands
from foldwise.terms.smooth import Smooth
from foldwise.workflow.search.residuals import Residuals

_EFFORT = Effort(updates=6, settled=0.1, negligible=1e-5, pull=0.3)
_CELLS, _PAIR_BANDS, _PAIR_RANK = 120, 4, 2
# A band has 2% of the rows; in a long table 1% and 250 rows, and in a short one 25.
_SHARE, _LEAST_SHARE, _MANY_ROWS, _FEW_ROWS = 0.02, 0.01, 250, 25
_NEGLIGIBLE = 4e-5  # of the loss: a break that gains less is not made
_CLEAR = 10.0  # in χ², for a break that is chosen on the rows and not on their curve
_DIGIT = 0.2  # one more digit in a break must gain this share of a band's error


def banded(fit: Fit, catalogue: Catalogue, most: int) -> Fit:
    cutter, tables = _Cutter(fit, catalogue), tabulate(fit, fit.b.T)
    identify(tables, catalogue, 1)
    terms, effects = list[tuple[BandAxis, ...]](), list[Array]()
    for position in sorted({i for term in fit.spec.terms for i in term.inputs}):
        effect = cutter.straight_part(position, tables.straight[:, 0])
        if curve := tables.shapes.get((position,)):
            effect += cutter.at_rows(curve.values, curve.axes)[:, 0]
        terms.append((cutter.cut(position, effect[:, None], most, is_alone=True),))
        effects.append(effect)
    for pair in (shape for shape in tables.shapes.values() if shape.axes[1:]):
        sides = zip(pair.axes, _sides(pair), strict=True)
        each = ((axis.input, cutter.at_rows(side, (axis,))) for axis, side in sides)
        terms.append(
            tuple(cutter.cut(*own, min(most, _PAIR_BANDS), is_alone=False) for own in each)
        )
        effects.append(cutter.at_rows(pair.values, pair.axes)[:, 0])
    kept = [at for at, axes in enumerate(terms) if all(axis.modes.size for axis in axes)]
    bands = [Smooth.of("cells" if terms[at][1:] else "bands", terms[at]) for at in kept]
    starts = [cutter.nearest(term, effects[at]) for term, at in zip(bands, kept, strict=True)]
    sizes = {term.key: float(b @ b) + 1e-6 for term, b in zip(bands, starts, strict=True)}
    found = replace(fit.with_terms([fit.spec.terms[0], *bands], sizes), local=None)
    found.b[0, 0] = tables.straight[0, 0]
    found.b[0, found.spec.own.stop :] = np.concatenate([[], *starts])
    return found.learn(_EFFORT)


def _sides(pair: Shape) -> tuple[Array, Array]:
    """For each axis, the few functions of it whose products make most of the pair."""
    table, (down, across) = pair.values[..., 0], (np.sqrt(axis.mass) for axis in pair.axes)
    left, _, right = np.linalg.svd(down[:, None] * table * across, full_matrices=False)
    return table * across @ right[:_PAIR_RANK].T, table.T * down @ left[:, :_PAIR_RANK]


class _Cutter:
    """On the fit's rows, or a sample of them."""

    def __init__(self, fit: Fit, catalogue: Catalogue) -> None:
        parts, self._catalogue = Residuals(fit).parts, catalogue
        self._readings, rows = [part.readings for part in parts], fit.observations
        self._curvature = np.concatenate([part.curvatures[0] for part in parts], dtype=float)
        self._slopes = np.concatenate([part.slopes[0] for part in parts], dtype=float)
        self._dispersion = fit.dispersion
        shares = np.concatenate([part.readings.block.w / part.kept for part in parts])
        family, offsets = (
            fit.spec.family,
            [x for own in self._readings if (x := own.block.offset) is not None],
        )
        if family.has_log_link and offsets:
            shares *= np.exp(np.concatenate(offsets, dtype=float)[:, 0])
        if family.has_deviance and not family.estimates_dispersion:  # a row may sum many cases
            rows = max(rows, self._curvature.sum() / fit.dispersion)
        self._shares = shares / shares.sum()
        self._fewest = min(_FEW_ROWS / rows, 0.25)
        self._least = max(self._fewest, min(_SHARE, max(_MANY_ROWS / rows, _LEAST_SHARE)))
        assert fit.local is not None
        self._price = max(fit.dispersion / 2, _NEGLIGIBLE * fit.local.loss)

    def _values(self, position: int) -> Array:
        return np.concatenate([own[position] for own in self._readings])

    def at_rows(self, table: Array, axes: tuple[Axis, ...]) -> Array:
        each = (interpolate(table, [axis.place(own) for axis in axes]) for own in self._readings)
        return np.concatenate(list(each))

    def straight_part(self, position: int, straight: Array) -> Array:
        """Of one input's effect, for each row."""
        catalogue, x = self._catalogue, self._values(position)
        fold_map, effect = catalogue.fold_map, np.zeros(len(x))
        if position in catalogue.levels:
            columns, levels = catalogue.levels[position]
            by_level = np.bincount(levels, straight[columns], x.max() + 1)
            return np.asarray(by_level[x])
        if slope := catalogue.slopes.get(position):
            effect += (
                np.nan_to_num(x - fold_map.means[position]) * slope.step * straight[slope.columns]
            )
        if (flag := catalogue.flags.get(position)) is not None:
            effect += np.isnan(x) * straight[flag]
        return effect

    def nearest(self, term: Smooth, effect: Array) -> Array:
        """The parameters with which it is nearly this effect."""
        x = self.at_rows(term.basis.reshape(*term.shape, -1), term.axes)
        gram = x.T * self._shares @ x + 1e-3 * np.eye(term.width)
        return np.linalg.solve(gram, self._shares * (effect - self._shares @ effect) @ x)

    def _by_cell(self, cells: Array, count: int, effect: Array) -> tuple[Array, Array, Array]:
        """The effect's weighted sums, the weights, and the shares of the rows."""
        each = (*(effect.T * self._curvature), self._curvature, self._shares)
        *sums, weights, shares = (np.bincount(cells, own, count) for own in each)
        return np.transpose(sums), weights, shares

    def _likely(self, bands: Array, count: int, effect: Array) -> tuple[Array, Array]:
        sums, weights, shares = self._by_cell(bands, count, effect)
        return shares, sums / np.maximum(weights, 1e-300)[:, None]

    def _runs(
        self, cells: tuple[Array, Array, Array], most: int, digits: Array, price: float
    ) -> Array:
        """A column that nearly always has one value may keep its few other rows apart."""
        shares = cells[2]
        least = min(self._least, max(self._fewest / 2, (shares.sum() - shares.max()) / 2))
        cuts, error = best_runs(*cells, least, most, np.full(len(digits), price))
        if len(cuts) and np.ptp(digits):
            prices = price + (digits - digits.min()) * _DIGIT * (error / (len(cuts) + 1) + price)
            cuts = best_runs(*cells, least, len(cuts) + 1, prices)[0]
        return cuts

    def cut(self, position: int, effect: Array, most: int, *, is_alone: bool) -> BandAxis:
        """`effect` (rows, any) has the functions of this input that its bands should follow."""
        if position < self._catalogue.numbers:
            return self._cut_number(position, effect, most, is_alone=is_alone)
        label = self._catalogue.design.labels[position - self._catalogue.numbers]
        x, count = self._values(position), len(label.levels)
        sums, weights, shares = self._by_cell(x, count, effect)
        is_missing = np.array([level is None for level in label.levels]) & (shares > 0)
        order = np.flatnonzero((shares > 0) & ~is_missing)
        order = order[
            np.argsort((sums[order, 0] / weights[order].clip(1e-300)).round(9), kind="stable")
        ]
        cells = np.arange(len(order))
        if len(order) > _CELLS:
            cells = np.unique((shares[order].cumsum() * _CELLS).astype(int), return_inverse=True)[1]
        starts, band_of_level = np.flatnonzero(np.diff(cells, prepend=-1)), np.full(count, -1)
        pooled = [np.add.reduceat(own[order], starts) for own in (sums, weights, shares)]
        cuts = (
            self._runs(
                (pooled[0], pooled[1], pooled[2]), most, np.zeros(len(starts) - 1), self._price
            )
            if starts[1:].size
            else starts[:0]
        )
        band_of_level[order] = np.searchsorted(cuts, cells, "right")
        band_of_level[is_missing] = band_of_level.max() + 1
        likely = self._likely(band_of_level[x], band_of_level.max() + 1, effect)
        return label_bands(position, band_of_level, *likely)

    def _cut_number(self, position: int, effect: Array, most: int, *, is_alone: bool) -> BandAxis:
        x, apart = self._values(position), self._catalogue.values(position).apart
        is_missing, places = np.isnan(x), locate([0, 1], x, apart)[0]  # 0, unless it stands apart
        apart = tuple(value for at, value in enumerate(apart, 1) if (places == at).any())
        x = (
            x
            if None in apart
            else np.where(is_missing, self._catalogue.fold_map.means[position], x)
        )
        places = locate([0, 1], x, apart)[0]
        usual = np.sort(x[places == 0])
        edges = np.unique(usual)
        if len(edges) > _CELLS:  # at quantiles, and after each value that many rows share
            picked = usual[np.linspace(0, len(usual) - 1, _CELLS + 1).astype(int)]
            after = np.searchsorted(edges, picked[1:][np.diff(picked) == 0], "right")
            edges = np.union1d(picked, edges[after.clip(max=len(edges) - 1)])
        room = (
            1e-13 * np.abs(edges).max(initial=0)
            + 1e-12 * self._catalogue.table.layout.scale[position]
        )
        is_date = self._catalogue.design.numbers[position].is_date
        breaks, steps = (roundest_days if is_date else roundest)(
            edges[:-1] + 3 * room, edges[1:] + room / 2
        )
        cells = np.where(places, len(breaks) + places, np.searchsorted(breaks - room, x, "right"))
        if count := len(breaks):
            sums, weights, shares = (
                own[: count + 1] for own in self._by_cell(cells, count + 1, effect)
            )
            digits = np.log10(steps.max() / steps)
            cuts = self._runs((sums, weights, shares), most, digits, self._price)
            if is_alone:  # a curve blurs a true step, which the rows themselves may show clearly
                seen = sums - np.bincount(cells, self._slopes, count + 1)[: count + 1, None]
                clear = _CLEAR * self._dispersion
                sharp = self._runs((seen, weights, shares), most, digits, max(clear, self._price))
                gains = [explained(seen, weights, own) for own in (cuts, sharp)]
                cuts = sharp if gains[1] > gains[0] + clear * len(sharp) / 2 else cuts
            breaks = breaks[cuts - 1]
        bands = np.where(places, len(breaks) + places, np.searchsorted(breaks - room, x, "right"))
        likely = self._likely(bands, len(breaks) + 1 + len(apart), effect)
        return number_bands(position, breaks, room, apart, *likely)
