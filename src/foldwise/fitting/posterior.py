"""The inverse information of an additive fit, in the form that standard errors start from."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from foldwise.engine.derivatives import HessianKernel, class_pairs
from foldwise.engine.leverage import OneModel
from foldwise.engine.memory import NARROW
from foldwise.engine.places.source import Source, View
from foldwise.engine.rows.blocks import Block
from foldwise.fitting.columns import Columns
from foldwise.fitting.fit import Fit
from foldwise.inference.covariance import Posterior
from foldwise.numerics.arrays import Array
from foldwise.numerics.inverse_root import inverse_root
from foldwise.terms.levels import FixedEffect, Levels

MOST_LEVELS = 1000  # with more, the long labels' own errors are left out of the covariance


@dataclass(frozen=True)
class _WithinLevels:
    """The border's columns less their regressions on the long labels, with the margins as
    offsets."""

    columns: Columns
    b: Array
    across: Array
    clustered_by: int | None  # a long label, unless the rows have clusters already

    def __call__(self, blocks: Iterable[Block]) -> Iterator[Block]:
        columns, border = self.columns, self.columns.spec.border
        stored, each = columns.stored(self.b[:border, :, 0]), columns.stored(np.eye(border))
        across = np.pad(self.across, ((0, 1), (0, 0)))
        for block in blocks:
            for piece in block.pieces(max(16, 1_000_000 // border)):
                # The last code stands for the words, which add as much to every row's leverage.
                codes = np.full((len(piece), 1), len(self.across))
                codes = codes if piece.absorbed is None else np.c_[piece.absorbed, codes]
                x = piece.times(each) - sum(across.take(own, axis=0) for own in codes.T)
                if piece.words is not None:
                    x -= piece.words @ self.across
                by = self.clustered_by
                yield replace(
                    piece,
                    dense=x,
                    sparse=None,
                    offset=columns.margins(piece, self.b, stored)[..., 0],
                    cluster=piece.cluster if by is None else codes[:, by],
                    absorbed=codes,
                )


def posterior(fit: Fit, *, grouped: bool) -> Posterior | None:
    """Of the border's parameters, in the margin's own units. None if they are too many."""
    spec, outputs, rows = fit.spec, len(fit.b), fit.rows
    has_long = spec.border < len(spec.owner)
    if outputs > 1 and (has_long or outputs * spec.border > NARROW):
        return None
    source, columns = rows.source(spec), rows.columns(spec)
    coefficients = fit.b.T[: spec.border] * spec.margin_unit
    scale = spec.margin_unit**2 / spec.loss_unit
    ridge = np.tile(fit.ridge[: spec.border] / scale, outputs)
    if outputs > 1:
        columns = Columns(spec, np.float32) if columns.dense_type is None else columns
        source = source if rows.table.is_short else View(rows.table.cells(rows.mix), columns)
        root = inverse_root(_coupled(fit, source) + np.diag(ridge)).T
        parameters = float(len(ridge) - ridge @ np.square(root).sum(axis=1))
    else:
        root = fit.factors[0].root.T * np.sqrt(scale)
        fixed = [spec.spans[term.key] for term in spec.long if type(term) is FixedEffect]
        parameters = (
            fit.freedom.sum() - sum(fit.freedom[span].sum() for span in fixed) + bool(fixed)
        )
    shared = root.reshape(outputs, spec.border, -1).transpose(1, 0, 2)
    if has_long:
        first = [at for at, term in enumerate(spec.long) if term.key == ("fixed 0", ())]
        by = None if grouped or not first else first[0]
        source = View(source, _WithinLevels(columns, fit.b.T[..., None], fit.factors[0].across, by))
        # A block's own constant has no part in it, as the intercept is now one of its columns.
        coefficients, shared = (
            np.zeros((spec.border + 1, 1)),
            np.concatenate([0 * shared[:1], shared]),
        )
    elif columns.dense_type is None:
        coefficients, shared = columns.stored(coefficients), columns.stored(root)[:, None]
    own = root[spec.own] if spec.family.is_stratified and root[spec.own].size else None
    model = OneModel(fit.family.expected, coefficients, shared, rows.mix, own_root=own)
    by_entries = columns.dense_type is None and not has_long and bool(spec.smooth) and own is None
    found = Posterior(source, model, root, float(parameters), ridge, by_entries)
    if not has_long:
        return found
    words = sum(fit.freedom[spec.spans[term.key]].sum() for term in spec.texts)
    levels = fit.factors[0].whole_root[spec.border :]
    return replace(
        found,
        level_spread=np.r_[fit.factors[0].inverse, words / fit.information[0].border[0, 0]] * scale,
        level_prior=(levels.T * fit.ridge[spec.border :]) @ levels,
    )


def _coupled(fit: Fit, source: Source) -> Array:
    """The information of several classes, whose outputs the fit took as unrelated."""
    outputs, count = fit.b.shape
    arguments = fit.spec.family, fit.b.T[..., None], fit.rows.mix[None], np.zeros(1, int)
    [sums] = source.reduce(
        HessianKernel(*arguments, rough=fit.rows.table.dense_type is not np.float64)
    )
    whole = np.zeros((outputs, count, outputs, count))
    for one, other, own in zip(*class_pairs(outputs), sums, strict=True):
        whole[one, :, other] = whole[other, :, one] = -own
        whole[one, :, one] += own
        whole[other, :, other] += own
    return whole.reshape(outputs * count, -1)


def whole_root(fit: Fit, root: Array, variance: float) -> tuple[Array, bool]:
    """From the root of the border's covariance to (parameters, outputs, rank); and whether that is
    right for the long labels too, whose rows have this `variance`."""
    spec = fit.spec
    root = root.reshape(len(fit.b), spec.border, -1).transpose(1, 0, 2)
    if spec.border == len(spec.owner):
        return root, True
    factor, spans = fit.factors[0], [spec.spans[t.key] for t in spec.long if isinstance(t, Levels)]
    whole = np.concatenate([root[:, 0], -factor.across @ root[:, 0]])
    levels = functools.reduce(
        np.append, (np.arange(s.start, s.stop) for s in spans), np.zeros(0, int)
    )
    if len(levels) > MOST_LEVELS:
        return whole[:, None], False
    own = np.zeros((len(whole), len(levels)))
    variances = (
        factor.inverse[levels - spec.border] * variance * spec.margin_unit**2 / spec.loss_unit
    )
    own[levels, np.arange(len(levels))] = np.sqrt(variances)
    return np.c_[whole, own][:, None], True
