"""What every family must satisfy, checked by finite differences and by statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

from foldwise.design.layout import plain_layout
from foldwise.engine.baseline import baseline_loss, baseline_means
from foldwise.engine.memory import MemoryPlan
from foldwise.engine.places.local import Local
from foldwise.engine.problem import Problem
from foldwise.engine.rows.blocks import make_block
from foldwise.engine.training_set import Stack
from foldwise.families import Binomial, Gamma, Gaussian, Multinomial, Poisson, Share, Tweedie
from foldwise.families.compiled_losses import summed_constant
from foldwise.numerics.ops import NUMPY
from foldwise.penalties.elastic_net import ElasticNet
from foldwise.solvers import routes
from foldwise.solvers.solution import Settings

FAMILIES = {"gaussian": Gaussian(2.0), "binomial": Binomial(), "multinomial": Multinomial(4)}
BY_DEVIANCE = {
    "poisson": (Poisson(), sm.families.Poisson()),
    "gamma": (Gamma(), sm.families.Gamma(sm.families.links.Log())),
    "tweedie 1.5": (Tweedie(1.5), sm.families.Tweedie(var_power=1.5)),
    "tweedie 1.2": (Tweedie(1.2), sm.families.Tweedie(var_power=1.2)),
    "share": (Share(), sm.families.Binomial()),
}
FAMILIES |= {name: own for name, (own, _) in BY_DEVIANCE.items()}
PEERS = {"gaussian": sm.families.Gaussian(), "binomial": sm.families.Binomial()}
PEERS |= {name: peer for name, (_, peer) in BY_DEVIANCE.items()}
ROWS = 300


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


def rows_of(family):
    rng = np.random.default_rng(3)
    y = rng.integers(family.classes, size=ROWS) if family.is_stratified else rng.gamma(3, 1, ROWS)
    if isinstance(family, Share):
        y = rng.binomial(5, 0.4, ROWS) / 5
    elif family.has_log_link and family.task != "gamma":
        y = rng.poisson(y) if family.task == "poisson" else y * (rng.random(ROWS) < 0.7)
    return rng.normal(size=(ROWS, family.outputs, 1)), y * 1.0, rng.uniform(0.5, 2, ROWS)


def derivatives(family, z, y, w):
    slope = z.copy()
    [loss], _ = family.differentiate(slope, y, w)
    return loss, slope


def problem_of(family, x, y, w, offset=None, room=None):
    columns, row = x.shape[1], np.arange(len(y))
    layout = plain_layout(
        np.zeros(columns), np.ones(columns), np.arange(columns), columns, intercept=True
    )
    block = make_block(0, x, None, y, w, row, row, offset)
    source = Local(room=room).source(lambda _: [block], [0], layout.width, 1, many_passes=True)
    problem = Problem(source, layout, family, 1, MemoryPlan())
    return problem, problem.training_set(np.ones(1))


def solve(problem, train, penalty):
    free = problem.identifier.free(train, 1, penalised=bool(penalty.strength.any()))
    count = len(penalty.strength)
    stack = Stack(np.zeros(count, int), penalty, np.tile(free, (count, 1)))
    found = routes.solve(problem, [train], stack, stack.null_models([train]), Settings(), 1e-11)
    assert found.converged.all()
    return found.b


def test_derivatives_are_those_of_the_loss(family):
    z, y, w = rows_of(family)
    step = 1e-6 * np.random.default_rng(4).normal(size=z.shape)
    (below, slope_below), (above, slope_above) = (
        derivatives(family, z + sign * step, y, w) for sign in (-1, 1)
    )
    slope, curvature = derivatives(family, z, y, w)[1], family.curvature(z, y)
    assert above - below == approx(2 * np.einsum("i,ikm,ikm->", w, slope, step), rel=1e-6)
    change = 2 * np.einsum("ijkm,ikm->ijm", curvature, step)
    assert slope_above - slope_below == approx(change, abs=1e-12)
    bound = np.inf if family.has_log_link else family.most_curvature
    assert 0 < np.linalg.eigvalsh(curvature[..., 0]).max() <= bound


def test_the_null_margins_are_the_best_constant(family):
    z, y, w = rows_of(family)
    targets = family.targets(y)
    sums, squares = w @ targets, w @ np.square(targets).sum(axis=1)
    z[...] = family.null_margins(sums / w.sum())[:, None]
    loss, slope = derivatives(family, z, y, w)
    assert w @ slope[..., 0] == approx(0, abs=1e-9)
    assert family.null_loss(sums / w.sum(), sums, squares, w.sum()) == approx(
        family.score_factor * loss
    )


def test_the_loss_and_gradient_at_zero(family):
    z, y, w = rows_of(family)
    x, w, targets = np.c_[np.ones(ROWS), z[:, 0]], w / w.sum(), family.targets(y)
    loss, slope = derivatives(family, 0 * z, y, w)
    found = family.at_constant(0.0, x.T * w @ targets, w @ np.square(targets).sum(axis=1))
    assert found[0] == approx(family.score_factor * loss)
    assert found[1] == approx(slope[..., 0].T * w @ x)


def test_the_inverse_link_gives_the_means_that_the_loss_aims_at(family):
    z, y, w = rows_of(family)
    margins = list(z[..., 0].T + family.shift)
    if family.is_stratified and family.outputs == 1:
        margins.insert(0, np.zeros(ROWS))  # the first class's
    means = family.inverse_link(NUMPY, margins, [], 0.5)[-family.outputs :]
    slope = derivatives(family, z, y, w)[1][..., 0]
    if family.has_deviance:
        [mean] = means
        assert mean == approx(family.mean(z.ravel()))
        assert family.link(mean) == approx(z.ravel())
        assert (mean - y) * mean ** (1 - (family.power or 1)) == approx(slope.ravel())
    else:
        targets = family.targets(y)[:, -family.outputs :]
        assert np.transpose(means) - family.shift - targets == approx(slope)


@pytest.mark.parametrize("l1", [0.0, 0.01])
def test_models_of_one_stack_can_have_their_own_factors(family, l1):
    _, y, w = rows_of(family)
    problem, train = problem_of(family, np.random.default_rng(5).normal(size=(ROWS, 45)), y, w)
    table = np.tile(
        np.c_[[0, 0], np.random.default_rng(6).uniform(0.1, 9, (2, 45))], family.outputs
    )
    l1, l2, profile = np.full(4, l1), np.array([0.1, 0.1, 0.02, 0.02]), np.array([0, 1, 0, 1])
    together = solve(problem, train, ElasticNet(l1, l2, table, profile))
    for model, own in enumerate(profile):
        alone = solve(problem, train, ElasticNet.sharing(l1[:1], l2[[model]], table[own]))
        assert together[model] == approx(alone[0], abs=1e-8)
    assert together[0] != approx(together[1], abs=1e-3)


@pytest.mark.parametrize("room", [None, lambda: 0], ids=["memory", "disk"])
@pytest.mark.parametrize("name", PEERS)
def test_an_offset_is_a_term_whose_coefficient_is_one(name, room):
    family = FAMILIES[name]
    offset, y, w = rows_of(family)
    x = np.random.default_rng(7).normal(size=(ROWS, 2))
    x -= w @ x / w.sum()
    problem, train = problem_of(family, x, y, w, offset[..., 0], room)
    b = solve(problem, train, ElasticNet.sharing(np.zeros(1), np.zeros(1), np.zeros(3)))
    right = sm.GLM(y, sm.add_constant(x), PEERS[name], offset.ravel(), var_weights=w).fit(tol=1e-12)
    assert train.fold_map.weights(b.T)[:, 0] + [family.shift, 0, 0] == approx(right.params)


def test_the_rows_losses_add_up(family):
    z, y, w = rows_of(family)
    total = family.score_factor * derivatives(family, z, y, w)[0]
    assert w @ family.losses(z[..., 0], y) == approx(total)


@pytest.mark.parametrize("name", BY_DEVIANCE)
def test_losses_and_expected_curvature_are_those_of_statsmodels(name):
    family, peer = BY_DEVIANCE[name]
    z, y, _ = rows_of(family)
    mean = peer.link.inverse(z.ravel())
    assert family.losses(z[..., 0], y) == approx(peer.resid_dev(y, mean) ** 2)
    assert family.expected.curvature(z, y).ravel() == approx(peer.weights(mean))
    assert family.pearson(z, y) == approx((y - mean) ** 2 / peer.variance(mean))


@pytest.mark.parametrize("has_offset", [False, True])
@pytest.mark.parametrize("name", BY_DEVIANCE)
def test_the_baseline_is_the_null_model_of_statsmodels(name, has_offset):
    family, peer = BY_DEVIANCE[name]
    z, y, w = rows_of(family)
    offset = z[..., 0] if has_offset else None
    problem, train = problem_of(family, z[::-1, 0].copy(), y, w, offset)
    right = sm.GLM(y, np.ones(ROWS), peer, z.ravel() * has_offset, var_weights=w).fit(tol=1e-13)
    assert baseline_means(problem, train) == approx(peer.link.inverse(right.params))
    assert baseline_loss(problem, train, np.ones(1)) == approx(right.deviance / w.sum())


@pytest.mark.parametrize("has_offset", [False, True])
def test_the_gradient_at_the_null_margins(family, has_offset):
    z, y, w = rows_of(family)
    offset = z[..., 0] * (has_offset and family.null_allows_for_offset)
    w, x = w / w.sum(), np.random.default_rng(8).normal(size=(ROWS, 2))
    x, targets = np.c_[np.ones(ROWS), x - w @ x], family.targets(y, offset)
    z[..., 0] = family.null_margins(w @ targets) + offset
    slope = derivatives(family, z, y, w)[1][..., 0]
    assert family.null_gradient(x.T * w @ targets)[:, 1:] == approx(slope.T * w @ x[:, 1:])


@pytest.mark.parametrize("spread", [1, 1e4], ids=["usual", "huge"])
@pytest.mark.parametrize("models", [1, 21])
@pytest.mark.parametrize(("dtype", "within"), [(np.float32, 2e-5), (float, 1e-12)])
def test_compiled_loops_agree_and_no_margin_overflows(family, dtype, within, models, spread):
    _, y, w = rows_of(family)
    z = np.random.default_rng(9).normal(0, spread, (ROWS, family.outputs, models))
    z, y, w = (values.astype(dtype) for values in (z, y, w))
    plain, compiled = z.copy(), z.copy()
    right, found = family.differentiate(plain, y, w), family.differentiate_compiled(compiled, y, w)
    for own, expected in zip(found, right, strict=True):
        assert own.shape == (models,)
        assert own == approx(expected, rel=within, abs=within)
    np.testing.assert_allclose(compiled, plain, rtol=within, atol=10 * within)
    others = family.curvature(z, y), family.losses(z[..., 0], y), family.mean(z[..., 0])
    assert all(np.isfinite(values).all() for values in (plain, *found, *others))


@pytest.mark.parametrize("name", ["poisson", "gamma", "tweedie 1.5", "tweedie 1.2"])
def test_the_compiled_constant_holds_for_targets_of_any_size(name):
    family = FAMILIES[name]
    for y in np.geomspace(1e-90, 1e90, 101)[:, None]:
        found = summed_constant(y, np.ones(1), family.power)
        assert found == approx(family.constant(y)[0], rel=1e-12, abs=0)
