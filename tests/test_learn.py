import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from foldwise import InputError
from foldwise.learn import Cost

RANDOM = np.random.default_rng(0)
X = RANDOM.normal([1, -2], [1, 3], (40, 2))
Y = (RANDOM.random(40) < expit(X @ [1, 0.3])).astype(float)
FORMULAS = {
    "squared_error": lambda z: (z - Y) ** 2 / 2,
    "cross_entropy": lambda z: -Y * np.log(expit(z)) - (1 - Y) * np.log(expit(-z)),
    "sigmoid_squared_error": lambda z: (expit(z) - Y) ** 2 / 2,
}


def test_the_three_points():
    cost = Cost([1, 2, 3], [1, 2, 3], bias=False)
    assert [2 * cost.value(w) for w in range(3)] == pytest.approx([14 / 3, 0, 14 / 3])
    assert cost.rate_limit() == pytest.approx(3 / 7)
    assert not cost.descend(5).b.any()


@pytest.mark.parametrize("loss", FORMULAS)
def test_value_gradient_and_curvature_match_the_formula(loss):
    def formula(p):
        return FORMULAS[loss](X @ p[:2] + p[2]).mean()

    def slopes(function, p):
        return np.array([function(p + d) - function(p - d) for d in 1e-4 * np.eye(3)]) / 2e-4

    cost, p = Cost(X, Y, loss), np.array([0.4, -0.2, 0.3])
    assert cost.value(p[:2], p[2]) == pytest.approx(formula(p))
    assert np.append(*cost.gradient(p[:2], p[2])) == pytest.approx(slopes(formula, p), abs=1e-6)
    second = slopes(lambda q: slopes(formula, q), p)
    assert cost.curvature(p[:2], p[2]) == pytest.approx(second, abs=1e-5)


def test_history_is_the_textbook_update():
    run = Cost(X, Y).descend([1, -1], 2, learning_rate=0.01, steps=20)
    w, b = np.array([1.0, -1]), 2.0
    assert (run.status, run.steps.tolist()) == ("out_of_iterations", list(range(21)))
    for step in run.steps:
        errors = X @ w + b - Y
        found = [*run.w[step], run.b[step], run.costs[step]]
        assert found == pytest.approx([*w, b, np.mean(errors**2) / 2])
        w, b = w - 0.01 * errors @ X / 40, b - 0.01 * errors.mean()


@pytest.mark.parametrize(
    ("loss", "model"), [("squared_error", sm.OLS), ("cross_entropy", sm.Logit)]
)
def test_every_start_reaches_the_optimum(loss, model):
    expected = model(Y, sm.add_constant(X)).fit(disp=0).params
    for start in (-3, 0, 5):
        run = Cost(X, Y, loss).descend(start, start)
        assert run.status == "converged"
        assert [run.b[-1], *run.w[-1]] == pytest.approx(expected, abs=1e-6)


def test_the_limit_divides_convergence_from_divergence():
    cost = Cost(X, Y)
    rates = np.array([0.99, 1.01, 1e200]) * cost.rate_limit()
    ends = [cost.descend(learning_rate=rate, steps=5000).status for rate in rates]
    assert ends == ["converged", "diverged", "diverged"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Cost([1, 2], [1]), "shapes"),
        (lambda: Cost([], []), "shapes"),
        (lambda: Cost(["a"], [1]), "only numbers"),
        (lambda: Cost([1], [np.nan]), "missing"),
        (lambda: Cost([1], [2], "cross_entropy"), "0 or 1"),
        (lambda: Cost([1], [1], "hinge"), "loss must be"),
        (lambda: Cost(X, Y).value([1, 2, 3]), "each column"),
        (lambda: Cost(X, Y).descend(learning_rate=0), "above 0"),
        (lambda: Cost(X, Y).descend(steps=0), "1 or more"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
