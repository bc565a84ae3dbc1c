"""Fitting a spec's parameters together with their penalties.

The parameters minimise  loss / φ + Σ bⱼ² / 2vⱼ,  for the dispersion φ and prior variances v. The
sizes behind v maximise the restricted marginal likelihood (the *evidence*), by Fellner and Schall's
update:
a size is multiplied by the ratio of how large its parameters turned out to how large it expected
them. That needs only the cross-products, so a useless term fades without a pass over the rows.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.families import Family, Quantile
from foldwise.fitting.directions import Directions
from foldwise.fitting.quadratic import Factor, Information, Quadratic
from foldwise.fitting.rows import Rows
from foldwise.fitting.spec import COMPONENTS, Spec
from foldwise.numerics.arrays import Array
from foldwise.terms.term import Key, Term

_FLAT = 1e-4  # the precision of a parameter that has no penalty
_LEAST_DISPERSION, _LEAST_SIZE = 1e-9, 1e-14
# Where classes are separated, sizes and parameters would drive each other up without end. With
# many classes the steps are rougher, and that sets in sooner.
_MOST_SIZE = 1e4
_MOST_STEPS, _MOST_HALVINGS, _FEW_COLUMNS, _CLASSES_PER_STEP = 200, 30, 150, 4
_MOST_ROUNDINGS, _ALIKE = 8, 0.25  # the second is the logarithm of a ratio


@dataclass(frozen=True)
class Effort:
    updates: int  # of the sizes, at most
    settled: float  # in log likelihood: a step that promises less is the last
    negligible: float = 0.0  # so is a step that promises less than this share of the loss
    pull: float = 0.0  # a size moves towards its kind's, as if by this many more parameters
    stale: float = 0.15  # once the margins have typically moved this far, rows are weighed anew


@dataclass(frozen=True)
class Fit:
    spec: Spec
    rows: Rows
    observations: float
    b: Array  # (outputs, parameters), in margin units
    sizes: Array  # (components, terms)
    # Chance moves each parameter [0] + [1] / φ times as much as its rows say, if that is above 1.
    design_effects: Array
    dispersion: float = 1.0
    local: Quadratic | None = None  # at `b`
    steps: int = 0
    is_free: bool = False  # of its directions, for the time being
    is_rough: bool = False  # whether single precision will do for its factors

    @classmethod
    def start(cls, spec: Spec, rows: Rows, observations: float, size: float) -> "Fit":
        b, sizes = np.zeros((spec.family.outputs, len(spec.owner))), (COMPONENTS, len(spec.terms))
        return cls(
            spec, rows, observations, b, np.full(sizes, size), np.zeros((2, len(spec.owner)))
        )

    def with_terms(self, terms: Iterable[Term], sizes: Mapping[Key, float] = {}) -> "Fit":
        """What is known of each term carries over. `sizes` has the first one of a new term."""
        old, spec = self.spec, self.spec.with_terms(terms)
        source, columns = np.full(len(spec.owner), -1), []
        for term in spec.terms:
            if was := old.spans.get(term.key):
                kept = np.arange(was.start, was.stop)[: term.width]
                source[spec.spans[term.key]][: len(kept)] = kept
            columns.append(
                self.sizes[:, old.owner[was.start]]
                if was
                else np.full(COMPONENTS, sizes.get(term.key, 1.0))
            )
        b, effects = (np.where(source < 0, 0, x[:, source]) for x in (self.b, self.design_effects))
        local = None
        if self.local is not None and (np.diff(source, prepend=-1) > 0).all():  # nothing is new
            dropped = np.ones(len(old.owner), bool)
            dropped[source] = False
            local = self.local.moved(-self.b * dropped).take(source)
        return replace(
            self, spec=spec, b=b, sizes=np.transpose(columns), design_effects=effects, local=local
        )

    @property
    def family(self) -> Family:
        """With its own parameters as this fit has them."""
        return self.spec.family.with_own(self.b[0, self.spec.own])

    def with_prior(self, term: Term, variances: Array) -> Term:
        """The term with these prior variances, as a penalty that is no longer learned."""
        scale = self.spec.loss_unit / self.spec.margin_unit**2 / self.rows.weight
        return replace(term, ridge=self.dispersion / variances * scale)

    @cached_property
    def _parts(self) -> Array:
        """(components, parameters): of each prior variance."""
        return np.asarray(self.sizes[:, self.spec.owner] * self.spec.spectra)

    @cached_property
    def ridge(self) -> Array:
        """Each parameter's penalty, beside the summed loss."""
        stated = self.spec.stated_ridge * self.rows.weight
        stated[: self.spec.border] += _FLAT * self.dispersion
        return np.where(np.isnan(stated), self.dispersion / self._parts.sum(axis=0), stated)

    @property
    def information(self) -> list[Information]:
        assert self.local is not None and not isinstance(self.local.information, int)
        return list(self.local.information)

    @cached_property
    def factors(self) -> list[Factor]:
        widths = [term.width for term in (*self.spec.long, *self.spec.texts)]
        dtype = np.float32 if self.is_rough and self.spec.border > _FEW_COLUMNS else float
        return [Factor(own, self.ridge, widths, dtype) for own in self.information]

    @cached_property
    def freedom(self) -> Array:
        """Each parameter's effective degrees of freedom: the share of it that the rows decide."""
        outputs = len(self.b)
        each = sum(1 - factor.variances * self.ridge for factor in self.factors)
        return np.asarray(np.clip(each, 0, None) * max(outputs - 1, 1) / outputs)

    @property
    def doubt(self) -> Array:
        by_row, shared = self.design_effects
        return np.asarray(np.maximum(by_row + shared / self.dispersion, 1))

    @property
    def _directions(self) -> Directions | None:
        return None if self.is_free else self.rows.directions(self.spec)

    @property
    def breach(self) -> float:
        """How far the next step would typically move the margins."""
        assert self.local is not None
        step = self._step(self.b, self.local, [])
        return self._typical(step, self.local.moved(step).gradient - self.local.gradient)

    def cost(self, b: Array, local: Quadratic) -> float:
        return local.loss + float(np.vdot(self.ridge * b, b)) / 2

    def solve(self, right: Array) -> Array:
        found = np.array([f.solve(own) for f, own in zip(self.factors, right, strict=True)])
        return found - found.mean(axis=0) if len(found) > 1 else found

    def learn(self, effort: Effort) -> "Fit":
        """Alternate between the sizes and Newton steps, and end with the parameters at an
        optimum. A quantile's loss is rounded to suit the errors, and so anew once they change."""
        fit = self._descended(effort)
        for _ in range(_MOST_ROUNDINGS):
            if not isinstance(old := fit.spec.family, Quantile):
                break
            new = old.tuned(
                *fit.rows.errors(fit.spec, fit.b),
                float(fit.freedom.sum()),
                fit.observations,
                stated=fit.rows.table.dense_type is np.float64 and not fit.spec.smooth,
            )
            if abs(np.log([new.width / old.width, new.sparsity / old.sparsity])).max() < _ALIKE:
                break
            fit = replace(fit, spec=replace(fit.spec, family=new), local=None)._descended(effort)
        return fit

    def _descended(self, effort: Effort) -> "Fit":
        fit, is_quadratic = self._measured(), self.spec.family.is_quadratic
        updates, history, moved = effort.updates, list[tuple[Array, Array]](), 0.0
        for taken in range(_MOST_STEPS):
            # While the rows' weights are far off, there is no point in settling the sizes.
            now = updates if is_quadratic or taken > 1 else -(-updates // 2)
            fit, used = fit._smoothed(now, effort)
            updates = max(updates - used, 0)
            b, local = fit.b, fit.local
            assert local is not None
            step = fit._step(b, local, history)
            ahead = local.moved(step)
            is_allowed = not (fit._directions and len(fit._directions.breached(b[0])[0]))
            promised = abs(fit.cost(b, local) - fit.cost(b + step, ahead)) / fit.dispersion
            least = max(effort.settled, effort.negligible * local.loss / fit.dispersion)
            if is_quadratic or (promised < least and is_allowed):
                return fit._at(b + step, ahead)
            assert not isinstance(local.information, int)
            moved += fit._typical(step, ahead.gradient - local.gradient)
            # Each class has its own information, so with many a few more steps cost less.
            is_stale = moved > effort.stale and len(history) >= len(b) // _CLASSES_PER_STEP
            for halved in range(_MOST_HALVINGS):
                found = fit.rows.measure(
                    fit.spec, b + step, with_information=is_stale and not halved
                )
                if fit.cost(b + step, found) <= fit.cost(b, local) or not is_allowed:
                    break
                if promised < 1e-5 * abs(local.loss) / fit.dispersion and halved > 1:
                    return fit  # rounding hides what is left
                step /= 2
            else:
                return fit
            if is_stale:
                if halved:
                    found = fit.rows.measure(fit.spec, b + step, with_information=True)
                fit, history, moved = replace(fit, b=b + step, local=found), [], 0.0
            else:
                history.append((step, found.gradient - local.gradient))
                fit = fit._at(b + step, replace(found, information=local.information))
        return fit

    def at_optimum(self) -> "Fit":
        """Of the quadratic at hand, with no pass."""
        assert self.local is not None
        step = self._step(self.b, self.local, [])
        return self._at(self.b + step, self.local.moved(step))

    def released(self) -> "Fit":
        """Having given up the memory of its columns."""
        self.rows.release()
        return self

    def renewed(self) -> "Fit":
        """With the information at exactly these parameters."""
        if self.spec.family.is_quadratic:
            return self
        return replace(self, local=self.rows.measure(self.spec, self.b, with_information=True))

    def _at(self, b: Array, local: Quadratic) -> "Fit":
        """At other parameters with the same information, so that its factors still hold."""
        found = replace(self, b=b, local=local, steps=self.steps + 1)
        vars(found).update({k: own for k, own in vars(self).items() if k not in vars(found)})
        return found

    def _measured(self) -> "Fit":
        spec, known = self.spec, self.local
        if spec.family.is_quadratic and known is not None:
            return self
        if spec.family.is_quadratic and (shared := self.rows.shared_measure(spec, self.b)):
            return replace(self, local=shared)._with_dispersion(0)
        local = self.rows.measure(spec, self.b, with_information=known is None)
        if known is not None:
            return self._at(self.b, replace(local, information=known.information))
        return replace(self, local=local)._with_dispersion(0)

    def _with_dispersion(self, parameters: float, local: Quadratic | None = None) -> "Fit":
        local = local or self.local
        assert local is not None
        if known := self.spec.family.dispersion:
            return replace(self, dispersion=known / self.spec.loss_unit)
        found = local.pearson / max(self.observations - parameters, 0.05 * self.observations)
        return replace(self, dispersion=max(found, _LEAST_DISPERSION))

    def _typical(self, step: Array, change: Array) -> float:
        """How far a step moves the margins, from the change that it makes in the gradient."""
        weight = sum(own.border[0, 0] for own in self.information)
        return float(np.sqrt(abs(np.vdot(step, change)) / weight))

    def _step(self, b: Array, local: Quadratic, history: list[tuple[Array, Array]]) -> Array:
        """Newton's, corrected by the steps since the information was measured (BFGS)."""
        right = local.gradient + self.ridge * b
        if self._directions:
            free = b - self.solve(right)
            return np.asarray(self._directions.nearest(free[0], self.factors[0]) - b)
        pairs = [(step, change + self.ridge * step) for step, change in history[-12:]]
        pairs, shares = [(s, y) for s, y in pairs if np.vdot(s, y) > 0], []
        for s, y in reversed(pairs):
            shares.append(np.vdot(s, right) / np.vdot(s, y))
            right = right - shares[-1] * y
        step = self.solve(right)
        for (s, y), share in zip(pairs, reversed(shares), strict=True):
            step += (share - np.vdot(y, step) / np.vdot(s, y)) * s
        return -step

    def _smoothed(self, most: int, effort: Effort) -> tuple["Fit", int]:
        """With up to `most` updates of the sizes on the quadratic at hand; and their number."""
        fit, local, owner = self, self.local, self.spec.owner
        assert local is not None
        kinds = np.unique([term.kind for term in self.spec.terms], return_inverse=True)[1]
        before = np.zeros_like(self.sizes)
        is_costly = any(term.inputs[1:] for term in self.spec.smooth)  # to hold to its directions
        largest = _MOST_SIZE / (len(self.b) ** 2) if self.spec.family.is_stratified else np.inf
        for done in range(most):
            free = -fit.solve(local.gradient + fit.ridge * fit.b) if is_costly else None
            step = fit._step(fit.b, local, []) if free is None else free
            variances = fit._parts.sum(axis=0)
            squares = np.square(fit.b + step).sum(axis=0) / fit.doubt / variances
            shares = fit._parts / variances * np.isnan(self.spec.stated_ridge)
            found, counted = (
                np.array([np.bincount(owner, share * own) for share in shares])
                for own in (squares, fit.freedom)
            )
            logs = np.log(fit.sizes)
            usual = np.exp([np.bincount(kinds, own) / np.bincount(kinds) for own in logs])[:, kinds]
            pull = effort.pull + 1e-12
            change = np.log(
                (found + pull * (usual / fit.sizes if effort.pull else 1)) / (counted + pull)
            )
            # The update creeps where a size heads for 0 or is barely known, so steps that keep
            # their direction grow.
            change = np.clip(change + 0.6 * before * (change * before > 0), -3, 3)
            ahead = local.moved(step)
            gain = np.abs(change * (found - counted)).sum() / 2
            settled = fit._with_dispersion(float(fit.freedom.sum()), ahead)
            if gain < effort.settled * 10 and abs(settled.dispersion / fit.dispersion - 1) < 0.01:
                return fit, done
            before = change
            fit = replace(settled, sizes=np.clip(np.exp(logs + change), _LEAST_SIZE, largest))
        return fit, most
