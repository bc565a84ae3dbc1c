"""Newton's method for a stack of models. Each pass serves them all; each retires when optimal.

A step is s = −H⁻¹g, for the curvature H that `solvers/curvature.py` believes in. Its decrement
√(sᵀHs) estimates the distance to the optimum, and `ratio` is how much the last step reduced it.
"""

import numpy as np

from foldwise.engine.costs import RowCost
from foldwise.engine.leverage import FirthCost
from foldwise.engine.training_set import Stack
from foldwise.numerics.arrays import Array
from foldwise.solvers.curvature import Curvature, Hessian
from foldwise.solvers.newton.escape import PATIENCE, judge_escape
from foldwise.solvers.newton.refresh import HessianBudget
from foldwise.solvers.newton.state import Active
from foldwise.solvers.solution import Solution, Status
from foldwise.system.threads import map_slices

_MOST_ITERATIONS, _MOST_WIDE_ITERATIONS = 200, 5000
_USUAL_PASSES, _USUAL_WIDE_PASSES = 8, 60
# Single precision resolves the decrement down to about this, and pays only on a large pass.
_ROUGH_FLOOR, _ROUGH_WORK = 1e-6, 3e6
# A wide design has no Hessian to recover with, so it leaves single precision sooner.
_WIDE_ROUGH_FLOOR, _MOST_ROUGH_ITERATIONS = 1e-5, 100
_ROUGH_DECADES = 15  # sparse columns are stored unscaled, and must stay within float32's range
# A ratio above these asks for a new Hessian: where one is cheap, and where it is dear.
_SLOW_IF_CHEAP, _SLOW_IF_DEAR = 0.02, 0.2
_CERTIFIED_BELOW = 1e-9  # a tolerance this tight is for a model that will be kept
# A model this near its optimum whose ratio stays this high, so many times, is held up by rounding.
_STALL_VIOLATION, _STALL_ERROR, _STALL_RATIO, _MOST_STALLS = 1e-9, 1e-7, 0.9, 5
_SHORTEST_STEP, _LONGEST_STEP = 1e-12, 10  # the second is in multiples of the parameters' size
_ARMIJO = 1e-4  # the share of the promised fall in cost that a step must deliver
_ROUGH_COST_NOISE, _COST_NOISE = 1e-5, 1e-9
_MOST_OVERSHOOT = 1.8  # at 2, a step on a parabola ends as high as it began


def newton(
    cost: RowCost,
    stack: Stack,
    start: Array,
    curvature: Curvature | None,
    tolerance: float,
    max_iter: int | None = None,
) -> Solution:
    """Stop each model when its optimality breach and Newton decrement are within `tolerance`."""
    return _Newton(cost, stack, start, curvature, tolerance).run(max_iter)


class _Newton:
    def __init__(
        self,
        cost: RowCost,
        stack: Stack,
        start: Array,
        curvature: Curvature | None,
        tolerance: float,
    ) -> None:
        self.cost, self.tolerance, self.solution = cost, tolerance, Solution.pending(start.copy())
        self.budget, self.firth = HessianBudget(cost, start.shape[1]), isinstance(cost, FirthCost)
        self.retired: list[tuple[Array, Curvature]] = []
        count, train = len(stack), cost.trains[0]
        curvature = curvature or Curvature.at_null(cost.trains, stack)
        by_active_set = not curvature.diagonal and not stack.penalty.is_smooth.all()
        passes = _USUAL_WIDE_PASSES if curvature.diagonal else _USUAL_PASSES
        self.cost = cost.for_passes(passes, stack, numba_loaded=by_active_set)
        for pair in [*curvature.steps, *curvature.changes]:
            pair *= stack.free
        self.may_be_rough = (
            not train.family.is_quadratic
            and not self.firth
            and (not curvature.diagonal or bool(stack.penalty.is_smooth.all()))
            and count * train.outputs > 2  # a pass for fewer waits on memory, not on arithmetic
            and self.budget.per_model > _ROUGH_WORK
            and not self.budget.is_cheap(count)
            and np.abs(np.log10(train.fold_map.scale)).max() < _ROUGH_DECADES
        )
        unpenalised = stack.unpenalised & stack.free
        unpenalised[:, :: len(train.sizes)] = False
        can_separate = train.family.can_separate and not self.firth
        rough = self.may_be_rough and np.abs(start).max() < train.family.rough_reach
        loss, total, gradient, gain = self._evaluate(start, stack, rough)
        # A neighbour's solution can be far off on other rows, where the loss is flat.
        worst = np.array([own.family.poor_start(own.target_means) for own in cost.trains])
        if (poor := loss > worst[stack.train]).any():
            start = np.where(poor[:, None], stack.null_models(cost.trains), start)
            curvature.forget(np.flatnonzero(poor))
            curvature.hessians[poor] = Curvature.at_null(cost.trains, stack).hessians[poor]
            loss, total, gradient, gain = self._evaluate(start, stack, rough)
        self.active = Active(
            position=np.arange(count),
            stack=stack,
            curvature=curvature,
            b=start.copy(),
            loss=loss,
            cost=total,
            gradient=gradient,
            gain=gain,
            unit=stack.units(cost.trains),
            margin_unit=np.array([own.margin_unit for own in cost.trains])[stack.train],
            open_ended=np.asarray(unpenalised.any(axis=1) & can_separate),
            rough=np.full(count, rough),
            exact=np.zeros(count, bool),
            age=np.zeros(count, int),
            length=np.ones(count),
            previous=np.full(count, np.inf),
            stalls=np.zeros(count, int),
            escapes=np.zeros(count, int),
        )

    def _evaluate(self, b: Array, stack: Stack, rough: bool) -> tuple[Array, Array, Array, Array]:
        found = self.cost.evaluate(b, stack, rough=rough)
        total = found.loss.copy()

        def penalise(some: slice) -> None:
            penalty, gradient = stack.penalty[some], found.gradient[some]
            gradient += penalty.ridge * b[some]
            gradient *= stack.free[some]
            total[some] += penalty.value(b[some])

        map_slices(penalise, *b.shape)
        return found.loss, total, found.gradient, np.maximum(found.curvature, 1e-30)

    def run(self, max_iter: int | None) -> Solution:
        diagonal = self.active.curvature.diagonal
        limit = max_iter or (_MOST_WIDE_ITERATIONS if diagonal else _MOST_ITERATIONS)
        for iteration in range(limit + 1):
            step, decrement = self.active.step()
            if not diagonal and self._refresh(decrement, iteration):
                step, decrement = self.active.step()
            moving = self._retire(step, decrement, iteration, iteration == limit)
            if not moving.any():
                break
            if not moving.all():
                self.active, step, decrement = self.active[moving], step[moving], decrement[moving]
            self.may_be_rough &= iteration < _MOST_ROUGH_ITERATIONS
            self._try(step, decrement)
        if not diagonal:
            self.solution.curvature = _gathered(self.retired, self.solution.b.shape)
        now = self.active
        if len(self.solution.b) == 1 and not now.rough[0] and not self.firth:
            self.solution.loss = float(now.loss[0])
            if now.exact[0]:
                self.solution.hessian = now.curvature.hessians[0].matrix * now.gain[0]
        return self.solution

    def _refresh(self, decrement: Array, iteration: int) -> bool:
        now = self.active
        ratio, unfinished = decrement / now.previous, decrement > self.tolerance
        if self.budget.is_cheap(len(ratio)):
            slow = unfinished & (ratio > _SLOW_IF_CHEAP)
        else:
            noise = now.rough & (decrement < 5 * _ROUGH_FLOOR)
            lagging = (ratio > _SLOW_IF_DEAR) & (now.age >= 2)
            slow = unfinished & ~noise & (lagging | (now.length < 1))
        # Only an exact Hessian can tell a finite optimum from a slow escape to infinity.
        to_certify = ~unfinished & (self.tolerance < _CERTIFIED_BELOW) & (now.age > 1)
        insisting = now.open_ended & ((iteration >= PATIENCE) | to_certify) & ~now.exact
        if len(ratio) == 1 and unfinished[0] and 0 < ratio[0] < 1 and not now.exact[0]:
            passes_left = np.log(self.tolerance / decrement[0]) / np.log(ratio[0])
            insisting |= self.budget.saves_passes(passes_left)
        if iteration >= max(PATIENCE + 2, self.budget.patience):  # sharing has had its chance
            insisting |= slow & ~now.exact
        leaders = self.budget.leaders(now.stack, slow & ~now.exact, insisting, decrement)
        takers = (leaders >= 0).nonzero()[0]
        if not len(takers):
            return False
        sharers, rough = np.bincount(leaders[takers]), self.may_be_rough and not insisting.any()
        own, hessians = sharers.nonzero()[0], np.empty(len(ratio), object)
        for first in range(0, len(own), self.budget.most):
            some = own[first : first + self.budget.most]
            matrices = self.cost.hessians(now.b[some], now.stack[some], rough=rough)
            matrices /= now.gain[some, None, None]
            hessians[some] = list(map(Hessian, matrices, sharers[some] > 2))
        now.curvature.hessians[takers] = hessians[leaders[takers]]
        if not self.firth:  # only the steps know the curvature of its penalty
            now.curvature.forget(takers)
        now.age[takers], now.exact[own] = 0, not rough
        return True

    def _retire(self, step: Array, decrement: Array, iteration: int, last: bool) -> Array:
        now = self.active
        # A small loss must be known to the same relative accuracy as a large one.
        goal = self.tolerance * np.minimum(np.maximum(2 * np.abs(now.loss) / now.unit**2, 1e-2), 1)
        # Only a model that may retire needs its violation, which takes several sweeps to find.
        violation, ending = np.full(len(step), np.inf), now.open_ended | last
        ending |= (decrement <= np.maximum(goal, _STALL_ERROR)) | (now.length < _SHORTEST_STEP)
        if not ending.any():
            return ~ending
        some = slice(None) if ending.all() else ending
        violation[some] = now.stack[some].violation(
            self.cost.trains, now.b[some], now.gradient[some]
        )
        error = np.maximum(violation, decrement)
        trusted = ~now.rough | (self.tolerance > 10 * _ROUGH_FLOOR)
        # Rounding in the gradient can keep an ill-conditioned model from the last digits.
        near = trusted & (violation < _STALL_VIOLATION) & (error < _STALL_ERROR)
        now.stalls += near & (decrement > now.previous * _STALL_RATIO)
        optimal = trusted & ((error <= goal) | (now.stalls > _MOST_STALLS))
        separated = np.zeros(len(step), bool)
        for m in now.open_ended.nonzero()[0].tolist():
            judged = judge_escape(self.cost, now, m, step[m], decrement[m], iteration)
            may_be_finite, separated[m] = judged
            optimal[m] &= may_be_finite
        done = optimal | separated | last | (now.length < _SHORTEST_STEP)
        if done.any():
            status = np.where(optimal, Status.CONVERGED, Status.OUT_OF_ITERATIONS)
            status[separated] = Status.SEPARATED
            count = np.full(done.sum(), iteration)
            # The step that was not taken costs no pass, and removes most of a fold's error.
            ahead = optimal[done, None] * (self.tolerance >= _CERTIFIED_BELOW)
            ahead &= now.stack.penalty.is_smooth[done, None] | (not now.curvature.diagonal)
            self.solution[now.position[done]] = Solution(
                np.where(ahead, now.b[done] + step[done], now.b[done]),
                status[done],
                violation[done],
                count,
            )
            if not now.curvature.diagonal:
                self.retired.append((now.position[done], now.curvature[done]))
        return np.asarray(~done)

    def _try(self, step: Array, decrement: Array) -> None:
        """Evaluate one trial point for each model, and keep it where the cost falls enough.

        `step` is overwritten.
        """
        now = self.active
        trial, (length, largest, travel, bend) = np.empty_like(step), np.empty((4, len(step)))
        keeps_signs = now.curvature.diagonal and not now.stack.penalty.is_smooth.all()

        def move(some: slice) -> None:
            b, own = now.b[some], trial[some]
            size = now.margin_unit[some] + _largest(b)
            reach = _LONGEST_STEP * size / (_largest(step[some]) + 1e-300)
            length[some] = now.length[some] * np.minimum(1, reach)
            np.multiply(length[some, None], step[some], out=own)
            own += b
            if keeps_signs:
                own[(own * b < 0) & now.stack.penalty[some].breaks] = 0
            largest[some] = _largest(own)

        map_slices(move, *step.shape)
        rough = False
        if self.may_be_rough:
            floor = _WIDE_ROUGH_FLOOR if now.curvature.diagonal else _ROUGH_FLOOR
            expected = decrement * np.clip(decrement / now.previous, 0.03, 1)
            is_near = largest.max() < self.cost.map.family.rough_reach
            rough = bool(np.median(expected) > floor and is_near)
            self.may_be_rough = rough
        loss, cost, gradient, gain = self._evaluate(trial, now.stack, rough)
        moved, change = step, np.empty_like(step)

        def compare(some: slice) -> None:
            np.subtract(trial[some], now.b[some], out=moved[some])
            np.subtract(gradient[some], now.gradient[some], out=change[some])
            bend[some] = np.vecdot(moved[some], change[some])
            travel[some] = np.abs(moved[some]).sum(axis=1)

        map_slices(compare, *step.shape)
        blurred = now.rough | rough
        promised = length * (decrement * now.unit) ** 2
        # Where rounding hides the fall in cost, the gradients still show whether the step overshot.
        resolution = np.where(blurred, _ROUGH_COST_NOISE, _COST_NOISE) * now.unit**2
        unclear = np.abs(cost - now.cost) < resolution
        noise = 1e-15 * travel * (now.margin_unit + largest) * (now.unit / now.margin_unit) ** 2
        fell = cost <= now.cost - _ARMIJO * promised
        in_bounds = bend <= _MOST_OVERSHOOT * promised + noise
        accepted = np.where(unclear, in_bounds, fell)
        accepted |= unclear & (decrement < np.where(blurred, 10 * _ROUGH_FLOOR, 1e-13))
        informative = accepted & ~(blurred & (decrement < 10 * _ROUGH_FLOOR))
        now.curvature.learn(moved, change, informative)
        longer = np.minimum(1, 4 * now.length)
        if not accepted.all():
            with np.errstate(all="ignore"):  # the minimum of the parabola through what is known
                shorter = np.nan_to_num(promised / (2 * (cost - now.cost + promised)))
            longer = np.where(accepted, longer, now.length * np.clip(shorter, 0.1, 0.5))
            trial[~accepted], gradient[~accepted] = now.b[~accepted], now.gradient[~accepted]
        now.b, now.gradient, now.length = trial, gradient, longer
        now.loss[accepted], now.cost[accepted] = loss[accepted], cost[accepted]
        now.gain[accepted], now.rough[accepted] = gain[accepted], rough
        now.previous[accepted] = np.maximum(decrement[accepted], 1e-300)
        now.exact[accepted] = False
        now.age += accepted


def _largest(rows: Array) -> Array:
    return np.asarray(np.maximum(rows.max(axis=1), -rows.min(axis=1)))


def _gathered(retired: list[tuple[Array, Curvature]], shape: tuple[int, ...]) -> Curvature:
    """Each model's curvature as it was when the model retired."""
    depth = max(len(curvature.steps) for _, curvature in retired)
    hessians, pairs = np.empty(shape[0], object), np.zeros((2, depth, *shape))
    for positions, curvature in retired:
        hessians[positions] = curvature.hessians
        for kept, own in zip(pairs, (curvature.steps, curvature.changes), strict=True):
            for slot, pair in enumerate(own, depth - len(own)):
                kept[slot, positions] = pair
    return Curvature(hessians, list(pairs[0]), list(pairs[1]))
