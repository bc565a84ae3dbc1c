"""The estimators of the open model."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse
from sklearn import config_context, model_selection
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import foldwise
from foldwise.sklearn import AdditiveClassifier, AdditiveRegressor


def straight(rows=600):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    return x, x[:, 0] - x[:, 1] + rng.normal(size=rows)


def bent(rows=1500):
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, (rows, 4))
    return x, np.sin(2 * x[:, 0]) + 0.6 * x[:, 1] * x[:, 2] + 0.5 * x[:, 3], rng


@pytest.mark.parametrize(
    "cv", [3, model_selection.TimeSeriesSplit(2), [(np.arange(1000), np.arange(1000, 1500))]]
)
def test_the_regressor_finds_a_curve_and_a_pair(cv):
    x, truth, rng = bent()
    found = AdditiveRegressor(cv=cv).fit(x, truth + rng.normal(0, 0.3, len(x)))
    assert "x0" in found.curves_ and ("x1", "x2") in found.pairs_
    assert np.mean((found.predict(x) - truth) ** 2) < 0.01
    assert found.cv_loss_ == approx(0.09, abs=0.03)
    assert found.straight_loss_ > 0.9


def test_shapes_bounds_the_search():
    x, truth, _ = bent()
    none, curves = (AdditiveRegressor(most, cv=2).fit(x, truth) for most in ("none", "curves"))
    assert none.curves_ == none.pairs_ == curves.pairs_ == []
    assert "x0" in curves.curves_
    assert none.cv_loss_ == none.straight_loss_ == approx(curves.straight_loss_)


@pytest.mark.filterwarnings("ignore::foldwise.DataWarning")
def test_the_classifier_finds_them_beside_labels_and_gaps():
    x, _, rng = bent(3000)
    frame = pd.DataFrame({"dose": x[:, 0], "age": x[:, 1], "arm": np.where(x[:, 2] > 0, "a", "b")})
    z = 2 * np.sin(2 * x[:, 0]) + np.sign(x[:, 2]) * x[:, 1]
    frame.loc[::30, "dose"], z[::30] = np.nan, (np.sign(x[:, 2]) * x[:, 1])[::30]
    found = AdditiveClassifier(cv=2).fit(frame, np.where(z > rng.logistic(size=3000), "yes", "no"))
    assert "dose" in found.curves_ and ("age", "arm") in found.pairs_
    assert np.abs(found.predict_proba(frame)[:, 1] - 1 / (1 + np.exp(-z))).mean() < 0.04
    assert found.model_.predict_proba(frame) == approx(found.predict_proba(frame))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([AdditiveRegressor(cv=2), AdditiveClassifier(cv=2)])
def test_scikit_learns_checks_of_additive_models(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.KFold(3, shuffle=True, random_state=0),
        model_selection.GroupKFold(4),
        model_selection.TimeSeriesSplit(3),
        [(np.arange(200, 600), np.arange(200))],
    ],
    ids=lambda cv: type(cv).__name__,
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_a_straight_truth_is_near_ridge_on_the_splitters_folds(cv):
    (x, y), groups = straight(), np.arange(600) % 20
    found = AdditiveRegressor(cv=cv).fit(x, y, groups=groups)
    assert found.curves_ == found.pairs_ == []

    def ridge(rows):
        peer = Ridge(found.model_.chosen.alpha * len(rows))
        return make_pipeline(StandardScaler(), peer).fit(x[rows], y[rows])

    splits = cv if isinstance(cv, list) else cv.split(x, y, groups)
    errors = np.concatenate([ridge(train).predict(x[held]) - y[held] for train, held in splits])
    assert found.straight_loss_ == approx(np.mean(errors**2))
    assert found.cv_loss_ == approx(found.straight_loss_, rel=0.02)
    assert found.predict(x) == approx(ridge(np.arange(600)).predict(x), abs=0.2)


@pytest.mark.parametrize(
    "cv",
    [
        model_selection.ShuffleSplit(3, random_state=0),
        model_selection.RepeatedKFold(random_state=0),
        model_selection.TimeSeriesSplit(gap=5),
        [],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_splits_that_cannot_be_compared_row_by_row_are_refused(cv):
    with pytest.raises(foldwise.InputError, match="hold out each row at most once"):
        AdditiveRegressor(cv=cv).fit(*straight())


@pytest.mark.parametrize(("role", "unit"), [("counts", 1), ("weights", 0.001)])
def test_weights_and_groups_are_those_of_fit(role, unit):
    (x, y), groups, w = straight(), np.arange(600) % 30, unit * (np.arange(600) % 4)
    table = pd.DataFrame(x).add_prefix("x").assign(y=y, g=groups, w=w)
    expected = foldwise.fit(table, "y", group="g", test_size=0, seed=3, **{role: "w"})
    found = AdditiveRegressor(random_state=3).fit(x, y, w, groups)
    assert found.cv_loss_ == approx(expected.cv_loss)
    assert found.predict(x) == approx(expected.model.predict(table))


def test_groups_are_routed():
    (x, y), groups = straight(), np.arange(600) % 30
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(AdditiveRegressor()).fit(x, y, groups=groups)[0]
    assert routed.cv_loss_ == AdditiveRegressor().fit(x, y, groups=groups).cv_loss_


@pytest.mark.parametrize(
    "classes", [["10", "9", "b"], ["NA", "na"], [False, True], [-1, 2, 10], [1.0, 3.0]], ids=str
)
def test_the_model_inside_predicts_the_same_classes(classes):
    x, z = straight()
    y = np.array(classes)[np.digitize(z, [0, 1][: len(classes) - 1])]
    frame = pd.DataFrame(x, columns=["y", "floor area", "group"])
    found = pickle.loads(pickle.dumps(AdditiveClassifier().fit(frame, y)))
    assert found.classes_.tolist() == classes
    assert found.score(frame, y) > 0.6
    assert found.model_.predict(frame).tolist() == found.predict(frame).tolist()
    assert found.model_.predict_proba(frame) == approx(found.predict_proba(frame))


def test_a_class_with_no_weight_is_no_class():
    x, z = straight()
    y = np.array(["a", "b", "c"])[np.digitize(z, [-1, 0])]
    found = AdditiveClassifier().fit(x, y, sample_weight=y != "a")
    assert found.classes_.tolist() == ["b", "c"]
    assert found.predict([[3, -3, 0], [-3, 3, 0]]).tolist() == ["c", "b"]


def test_text_is_labels_and_no_column_is_an_identifier():
    _, noise = straight()
    frame = pl.DataFrame({"id": np.arange(600), "zone": ["1", "2", "3"] * 200})
    y = frame["id"] + 50 * (frame["zone"] == "2").cast(int) + noise
    found = AdditiveRegressor().fit(frame, y.alias("price"))
    assert found.model_.target.column == "price"
    assert found.predict(pl.DataFrame({"id": [100], "zone": ["2"]})) == approx([150], abs=0.5)


@pytest.mark.parametrize("names", [["a", "A", "a "], ["", "y", "b\nc"]], ids=str)
def test_any_names_will_do(names):
    x, y = straight()
    frame = pd.DataFrame(x, columns=names)
    expected = AdditiveRegressor(cv=2).fit(x, y).predict(x)
    assert AdditiveRegressor(cv=2).fit(frame, y).predict(frame) == approx(expected)


def test_mistakes():
    x, y = straight()
    with pytest.raises(foldwise.InputError, match="'x1' of X is infinite at row 600,"):
        AdditiveRegressor().fit(np.r_[x, [[0, np.inf, 0]]], np.r_[y, 0])
    with pytest.raises(TypeError, match="needs dense input"):
        AdditiveRegressor().fit(sparse.csr_array(x), y)
    for name, value in {"shapes": "all", "cv": 1, "random_state": -1}.items():
        with pytest.raises(foldwise.InputError, match=f"^{name}="):
            AdditiveRegressor(**{name: value}).fit(x, y)
