import pickle

import numpy as np
import pytest
from pages_support import noisy
from pytest import approx
from samples import PENGUINS, fit, fit_once

from foldwise import ConvergenceError
from foldwise.sklearn import LinearRegression, LinearRegressionCV

TABLE = noisy(60, columns=2)
HOMEWORK = {"solver": "gd", "learning_rate": 0.01, "max_iter": 100}


def failure(table=TABLE, using=fit, **options):
    with pytest.raises(ConvergenceError) as caught:
        using(table, **options)
    return caught.value


def by_hand(rate, steps):
    """Descent on standardised columns from the mean: its costs, and the last weights."""
    x, y = TABLE.drop("y").to_numpy(), TABLE["y"].to_numpy()
    z, w, costs = (x - x.mean(0)) / x.std(0), np.zeros(2), []
    for step in range(steps + 1):
        errors = y.mean() + z @ w - y
        costs.append(np.mean(errors**2) / 2)
        w = w - rate * z.T @ errors / len(y) * (step < steps)
    return costs, [y.mean() - w / x.std(0) @ x.mean(0), *w / x.std(0)]


@pytest.mark.parametrize("splits", [{}, {"folds": 0}, {"folds": 0, "test_size": 0}])
@pytest.mark.parametrize(("rate", "fault"), [(0.01, "did not converge"), (3, "diverged")])
def test_the_history_is_one_unpenalised_model_on_all_rows(splits, rate, fault):
    error = failure(**HOMEWORK | {"learning_rate": rate}, **splits)
    costs, weights = by_hand(rate, error.history.iterations[-1])
    assert fault in str(error) and ("in cross-validation" in str(error)) == (not splits)
    assert error.history_of == "one fit to all 60 rows, with no penalty"
    assert error.history.terms == ("Intercept", "x0", "x1")
    assert error.history.costs == approx(costs)
    assert error.history.coefficients[-1] == approx(weights)


@pytest.mark.parametrize("estimator", [LinearRegression, LinearRegressionCV])
def test_an_estimators_error_has_the_history_too(estimator):
    # scikit-learn 1.7 finds no column names in a Polars 2 frame.
    x = TABLE.drop("y").rename({"x1": "age"}).to_pandas()
    with pytest.raises(ConvergenceError) as caught:
        estimator(**HOMEWORK).fit(x, TABLE["y"].to_numpy())
    history, (costs, weights) = pickle.loads(pickle.dumps(caught.value)).history, by_hand(0.01, 100)
    assert history.terms == ("Intercept", "x0", "age")
    assert history.costs == approx(costs) and history.coefficients[-1] == approx(weights)


def test_the_error_survives_pickling():
    error = failure(**HOMEWORK)
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.history_of) == (str(error), error.history_of)
    assert type(copy.history) is type(fit_once(TABLE, solver="gd").history)
    assert (copy.history.costs == error.history.costs).all()


def test_it_says_when_only_a_fold_failed():
    # One standardised column has a curvature of 1, and a second that is unrelated leaves it so.
    x = np.linalg.qr(np.c_[np.ones(60), TABLE.drop("y").to_numpy()])[0]
    table = TABLE.with_columns(x0=x[:, 1], x1=x[:, 2])
    error = failure(table, solver="gd", learning_rate=1, max_iter=2, alpha=0)
    assert "which converged" in error.history_of


def test_other_failures_have_no_history():
    assert failure(noisy(60, classes=2), max_iter=1).history is None


def flags(options):
    return [
        word for key, value in options.items() for word in ("--" + key.replace("_", "-"), value)
    ]


def test_the_command_shows_the_run_and_saves_nothing(run, tmp_path):
    TABLE.write_csv("t.csv")
    done, (costs, weights) = (
        run("fit", "t.csv", "--target", "y", *flags(HOMEWORK)),
        by_hand(0.01, 100),
    )
    assert done.returncode == 3 and "--max-iter" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
    lines = [line.split()[:2] for line in done.stdout.splitlines()]
    assert ["x1", f"{weights[2]:.6g}"] in lines and ["100", f"{costs[-1]:.6g}"] in lines
    assert "all 60 rows" in done.stdout and "still fell" in done.stdout
    quiet = run("fit", "t.csv", "--target", "y", *flags(HOMEWORK), "--json")
    assert (quiet.returncode, quiet.stdout) == (3, "") and done.stdout in quiet.stderr


@pytest.mark.parametrize("solver", ["gd", "sgd"])
@pytest.mark.parametrize(
    ("target", "words"),
    [("body_mass_g", "weight"), ("sex", "'male' against 'female'"), ("species", "Gentoo")],
)
@pytest.mark.parametrize("rate", [500, 1e300])
def test_a_run_that_diverges_is_shown_too(run, solver, target, words, rate):
    options = {"solver": solver, "learning_rate": rate, "max_iter": 5, "alpha": 1e-4}
    done = run("fit", PENGUINS, "--target", target, "--features", "bill_depth_mm", *flags(options))
    assert done.returncode == 3 and done.stderr.count("\n") == 1
    assert "The cost rose" in done.stdout and words in done.stdout
