import joblib
import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from pytest import approx
from samples import TASKS, fit_once, flat, houses, outcome, predictions
from scipy import sparse
from sklearn import config_context, linear_model, metrics, model_selection
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from foldwise.sklearn import (
    LinearRegression,
    LinearRegressionCV,
    LogisticRegression,
    LogisticRegressionCV,
)


def arrays(task, rows=200):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 4))
    return x * [1, 10, 0.1, 1] + [0, 500, 0, 3], outcome(task, x[:, 0] - x[:, 1], rng)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind", [LinearRegression, LinearRegressionCV, LogisticRegression, LogisticRegressionCV]
)
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(), on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


SPLITTERS = [
    model_selection.KFold(3, shuffle=True, random_state=0),
    model_selection.ShuffleSplit(12, train_size=0.5, test_size=0.2, random_state=0),
    model_selection.RepeatedKFold(n_splits=3, n_repeats=5, random_state=0),
    model_selection.TimeSeriesSplit(3, gap=5),
    model_selection.GroupKFold(4),
    [(np.arange(150) // 2, np.arange(50, 200))],
]


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize("cv", SPLITTERS, ids=lambda cv: type(cv).__name__)
@pytest.mark.parametrize("task", TASKS)
def test_any_splitter_gives_the_losses_of_separate_fits(task, cv):
    (x, y), groups, alphas = arrays(task), np.arange(200) % 9, [0.01, 1.0]
    w = 1 + np.arange(200) % 3
    found = (LinearRegressionCV if task == "linear" else LogisticRegressionCV)(alphas, cv=cv).fit(
        x, y, w, groups
    )
    splits = cv if isinstance(cv, list) else cv.split(x, y, groups)
    for losses, (train, held) in zip(found.cv_loss_, splits, strict=True):
        scaled = StandardScaler().fit(x[train], sample_weight=w[train]).transform(x)
        for loss, alpha in zip(losses, alphas, strict=True):
            strength = alpha * w[train].sum()
            if task == "linear":
                peer = linear_model.Ridge(strength).fit(scaled[train], y[train], w[train])
                expected = metrics.mean_squared_error(
                    y[held], peer.predict(scaled[held]), sample_weight=w[held]
                )
            else:
                peer = linear_model.LogisticRegression(
                    C=1 / strength, solver="newton-cholesky", tol=1e-11
                )
                peer.fit(scaled[train], y[train], w[train])
                expected = metrics.log_loss(
                    y[held], peer.predict_proba(scaled[held]), sample_weight=w[held]
                )
            assert loss == approx(expected, rel=1e-6)


@pytest.mark.parametrize("task", TASKS)
def test_a_frame_with_labels_and_gaps_gives_the_model_of_fit(task):
    table = houses(task)
    frame = table.drop("y").to_pandas().astype({"kind": "category"})
    expected = fit_once(table, alpha=0.02).model
    found = (LinearRegression if task == "linear" else LogisticRegression)(0.02).fit(
        frame, table["y"]
    )
    assert found.feature_names_in_.tolist() == ["area", "age", "kind"]
    assert found.term_names_.tolist() == [term.name for term in expected.terms[1:]]
    predicted = found.predict(frame)[:, None] if task == "linear" else found.predict_proba(frame)
    assert predicted == approx(predictions(expected, table))
    if task == "linear":
        first = found.term_coef_[3]  # the estimators measure no level from a baseline
        shown = np.r_[found.intercept_ + first, found.term_coef_[:3], found.term_coef_[3:] - first]
        assert shown == approx(flat(expected.coefficients))


def test_an_array_with_gaps_is_filled_as_a_table_is():
    table = houses("linear").drop("kind")
    x = table.drop("y").to_numpy()
    assert LinearRegression().fit(x, table["y"]).predict(x) == approx(
        fit_once(table).model.predict(table)
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_sparse_input_gives_the_dense_answer(intercept):
    x, y = arrays("linear")
    x[:, ::2] *= np.random.default_rng(1).random((200, 2)) < 0.2
    a, b = (
        LinearRegression(0.1, l1_ratio=0.5, fit_intercept=intercept).fit(m, y)
        for m in (x, sparse.csc_array(x))
    )
    assert (*b.coef_, b.intercept_) == approx((*a.coef_, a.intercept_))


def test_pipelines_searches_and_joblib(tmp_path):
    x, y = arrays("binary")
    x = pd.DataFrame(x, columns=list("abcd"))
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    search = model_selection.GridSearchCV(
        pipeline, {"logisticregression__alpha": [0.001, 10]}, scoring="neg_log_loss"
    ).fit(x, y)
    own = LogisticRegressionCV([0.001, 10]).fit(x, y)
    assert -search.cv_results_["mean_test_score"] == approx(own.cv_loss_.mean(axis=0))
    assert model_selection.cross_val_score(clone(own), x, y, scoring="roc_auc").min() > 0.6
    joblib.dump(own, tmp_path / "model")
    assert joblib.load(tmp_path / "model").predict_proba(x) == approx(own.predict_proba(x))


def test_a_list_of_l1_ratios_adds_an_axis():
    found = LinearRegressionCV([1, 0.1, 0.01], l1_ratio=[0, 1]).fit(*arrays("linear"))
    ratio, alpha = np.unravel_index(found.cv_loss_.mean(axis=0).argmin(), (2, 3))
    assert (found.l1_ratio_, found.alpha_) == ([0, 1][ratio], [1, 0.1, 0.01][alpha])


def test_separation_warns_and_takes_a_mild_penalty():
    x, _ = arrays("binary")
    with pytest.warns(ConvergenceWarning, match="separated"):
        found = LogisticRegression().fit(x, x[:, 0] > 0)
    assert found.coef_ == approx(LogisticRegression(1e-4).fit(x, x[:, 0] > 0).coef_)


def test_the_callers_blas_settings_and_arrays_are_left_alone():
    x, y = arrays("binary")
    with threadpoolctl.threadpool_limits(2):
        before, copy = threadpoolctl.threadpool_info(), x.copy()
        LogisticRegressionCV().fit(x, y)
        assert threadpoolctl.threadpool_info() == before
    assert (x == copy).all()


@pytest.mark.parametrize(
    ("cv", "folds"),
    [
        (model_selection.LeaveOneOut(), 200),
        (model_selection.KFold(125), 125),
        (model_selection.RepeatedKFold(n_splits=4, n_repeats=6, random_state=0), 4),
    ],
)
def test_the_one_standard_error_rule_counts_the_folds_of_one_repeat(cv, folds):
    (x, y), alphas = arrays("linear"), np.logspace(1, -2, 80)
    found = LinearRegressionCV(alphas, cv=cv, select="1se").fit(x, y)
    mean = np.average(found.cv_loss_, axis=0, weights=[len(held) for _, held in cv.split(x)])
    bar = mean.min() + found.cv_loss_[:, mean.argmin()].std(ddof=1) / np.sqrt(folds)
    assert found.alpha_ == alphas[mean <= bar].max()


def test_coefficients_line_up_with_the_columns():
    rng = np.random.default_rng(0)
    kind, flag, x = rng.integers(0, 3, 90), rng.random(90) < 0.5, rng.normal(size=(90, 2))
    frame = pd.DataFrame({"kind": np.array(list("abc"))[kind], "flag": flag, "x": x[:, 0]})
    frame["noise"] = np.where(np.arange(90) % 7, x[:, 1], np.nan)
    y = np.array([0, 3, -2])[kind] - 4 * flag + 6 * x[:, 0]
    assert LinearRegression().fit(frame, y).coef_ == approx([-5, -4, 6, 0], abs=1e-9)
    chosen = SelectFromModel(LinearRegression(0.01)).fit(frame, y).get_feature_names_out()
    assert chosen.tolist() == ["kind", "flag", "x"]
    kept = RFE(LinearRegression(), n_features_to_select=1).fit(frame[["noise", "x"]], y)
    assert kept.support_.tolist() == [False, True]
    assert LogisticRegression(0.1).fit(frame, np.digitize(y, [-4, 2])).coef_.shape == (3, 4)


@pytest.mark.parametrize("cv", [3, model_selection.GroupKFold(3)])
def test_groups_reach_the_folds(cv):
    (x, y), groups = arrays("linear"), np.arange(200) % 9
    model, outer = LinearRegressionCV([0.1, 1], cv=cv), model_selection.GroupKFold(2)

    def losses(rows):
        splits = list(model_selection.GroupKFold(3).split(x[rows], groups=groups[rows]))
        return approx(LinearRegressionCV([0.1, 1], cv=splits).fit(x[rows], y[rows]).cv_loss_)

    assert model.fit(x, y, groups=groups).cv_loss_ == losses(slice(None))
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), model)
        grid = {"linearregressioncv__select": ["best", "1se"]}
        search = model_selection.GridSearchCV(pipeline, grid, cv=outer).fit(x, y, groups=groups)
        found = model_selection.cross_validate(
            pipeline, x, y, cv=outer, params={"groups": groups}, return_estimator=True
        )
    assert search.best_estimator_[-1].cv_loss_ == losses(slice(None))
    assert found["estimator"][0][-1].cv_loss_ == losses(next(outer.split(x, y, groups))[0])


@pytest.mark.parametrize("source", [np.random.RandomState, np.random.default_rng])
def test_a_source_of_random_numbers_is_a_seed(source):
    x, y = arrays("linear")
    a, b = (LinearRegression(solver="sgd", random_state=source(1)).fit(x, y) for _ in range(2))
    assert (a.coef_ == b.coef_).all()
    assert a.coef_ == approx(LinearRegression().fit(x, y).coef_, abs=0.1)


@pytest.mark.parametrize(
    "labels", [[False, True], np.array([2, 7], np.uint8), [-1, 1], [0, 3, 9], [5, 10**12]]
)
def test_whole_numbers_keep_their_values_and_type_as_classes(labels):
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=(200, 2)), rng.integers(len(labels), size=200)
    y = np.asarray(labels)[codes]
    found = LogisticRegression().fit(x, y)
    assert found.classes_.dtype == y.dtype
    assert found.classes_.tolist() == list(labels)
    assert found.coef_ == approx(LogisticRegression().fit(x, codes * 1.0).coef_)
