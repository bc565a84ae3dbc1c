"""Every held-out row's prediction, against refits by statsmodels and the reported scores."""

import gc
import pickle
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

import foldwise
from foldwise.workflow import held_out, row_margins

PLAIN = {"alpha": 0, "no_report": True}
GLM = sm.families


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 400
    x, years = rng.normal(size=n), rng.uniform(0.5, 2, n)
    tries = rng.integers(3, 20, n)
    hits = rng.binomial(tries, 1 / (1 + np.exp(-x)))
    columns = {
        "y": 100 + x + rng.normal(size=n),
        "amount": rng.gamma(3, np.exp(x / 2)),
        "count": rng.poisson(years * np.exp(x / 2)),
        "yes": 1 * (x > rng.logistic(size=n)),
        "kind": np.array(["=a", "b", "c"])[np.digitize(x + rng.logistic(size=n), [-1, 1])],
        "w": rng.uniform(0.2, 3, n),
        "firm": rng.integers(0, 40, n),
        "day": rng.permutation(n),
    }
    return pd.DataFrame(dict(columns, x=x, years=years, tries=tries, hits=hits, share=hits / tries))


def each_part(result, data):
    """The predictions of each part, its rows, and the rows that its model was trained on."""
    parts = result.splits.table().to_pandas().set_index("row").part
    for (part,), found in result.held_out_predictions().group_by("part"):
        seen = ~parts.isin([part, "test"])
        if result.splits.kind == "time" and part != "test":
            seen = (parts == "train") | (parts < part)
        assert found["row"].to_list() == parts.index[parts == part].tolist()
        yield found, data.loc[found["row"].to_list()], data.loc[parts.index[seen]]


@pytest.mark.parametrize(
    ("target", "family", "options"),
    [
        ("y", GLM.Gaussian(), {}),
        ("y", GLM.Gaussian(), {"weights": "w", "repeats": 2}),
        ("y", GLM.Gaussian(), {"group": "firm"}),
        ("y", GLM.Gaussian(), {"time": "day"}),
        ("yes", GLM.Binomial(), {}),
        ("count", GLM.Poisson(), {"task": "poisson", "exposure": "years"}),
        ("amount", GLM.Gamma(GLM.links.Log()), {"task": "gamma"}),
        ("count", GLM.Tweedie(var_power=1.5), {"task": "tweedie"}),
        ("hits", GLM.Binomial(), {"trials": "tries"}),
    ],
)
def test_each_part_is_predicted_by_a_model_that_did_not_see_it(data, target, family, options):
    result = foldwise.fit(data, target, features=["x"], **options, **PLAIN)
    columns = result.model.predict_table(data).schema
    assert result.held_out_predictions().schema == {"row": pl.Int64, "part": pl.String, **columns}
    weights, parts = options.get("weights") or options.get("trials"), list(each_part(result, data))
    assert len(parts) == 6
    for found, rows, train in parts:
        known = {"var_weights": train[weights]} if weights else {}
        known |= {"exposure": train.years} if "exposure" in options else {}
        formula = f"{'share' if target == 'hits' else target} ~ x"
        right = smf.glm(formula, train, family=family, **known).fit(tol=1e-12).predict(rows)
        right *= rows.years if "exposure" in options else 1
        assert found[:, -1].to_numpy() == approx(right.to_numpy(), rel=1e-4)


def test_several_classes(data):
    result = foldwise.fit(data, "kind", features=["x"], **PLAIN)
    for found, rows, train in each_part(result, data):
        fitted = sm.MNLogit(train.kind, sm.add_constant(train.x)).fit(disp=0)
        right = fitted.predict(sm.add_constant(rows.x)).to_numpy()
        assert found[:, 3:].to_numpy() == approx(right, abs=1e-5)
        assert found["prediction"].to_list() == [["=a", "b", "c"][k] for k in right.argmax(axis=1)]


def test_a_transformed_target_is_in_the_users_units(data):
    result = foldwise.fit(data, formula="log(amount) ~ x", **PLAIN)
    found, rows, train = next(p for p in each_part(result, data) if p[0]["part"][0] == "test")
    fitted = smf.ols("np.log(amount) ~ x", train).fit()
    right = np.exp(fitted.predict(rows)) * np.exp(fitted.resid).mean()
    assert found["prediction"].to_numpy() == approx(right.to_numpy())


def test_fixed_effects_are_learned_without_the_held_out_rows(data):
    table = data.assign(firm=data.firm % 5)
    a, b = (foldwise.fit(table, formula=f, **PLAIN) for f in ["y ~ x | firm", "y ~ x + C(firm)"])
    for found, rows, train in each_part(a, table):
        right = smf.ols("y ~ x + C(firm)", train).fit().predict(rows)
        assert found["prediction"].to_numpy() == approx(right.to_numpy())
    same = foldwise.compare(a, b).validation
    assert (same.lower, same.upper) == approx((0, 0), abs=1e-7)


def test_leaving_one_out(data):
    result = foldwise.fit(data, formula="y ~ x", folds="loo", test_size=0, **PLAIN)
    found = result.held_out_predictions()
    assert result.splits.by_row
    assert found[:, :2].equals(result.splits.table())
    errors = smf.ols("y ~ x", data).fit().get_influence().resid_press
    assert found["prediction"].to_numpy() == approx(np.asarray(data.y - errors))


@pytest.mark.parametrize("link", [None, "log"])
def test_shaped_models_give_their_reported_losses(monkeypatch, link):
    monkeypatch.setattr(held_out, "SAMPLE_ROWS", 50)
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, (1500, 5))
    y = np.sin(3 * x[:, 0]) + rng.normal(size=1500) / 4
    if link:
        y = rng.gamma(30, np.exp(x.sum(axis=1) * 0.7) / 30)
    result = foldwise.fit(pl.DataFrame(x).with_columns(y=y), "y", folds=3, no_report=True)
    assert result.shapes.is_chosen
    assert result.model.target.link == link
    found = result.held_out_predictions()
    assert found["row"].to_list() == list(range(1500))
    errors, is_test = np.square(y - found["prediction"].to_numpy()), found["part"] == "test"
    assert errors[is_test].mean() == approx(result.test.scores["loss"].value)
    assert errors[~is_test].mean() == approx(result.validation.scores["loss"].value)


def test_unused_rows_keep_their_numbers_and_nothing_held_out_is_an_empty_table(data):
    gaps = data.assign(y=data.y.where(data.index % 7 > 0))
    found = foldwise.fit(gaps, formula="y ~ x", **PLAIN).held_out_predictions()
    assert found["row"].to_list() == [row for row in range(400) if row % 7]
    none = foldwise.fit(data, formula="kind ~ x", folds=0, test_size=0, **PLAIN)
    assert none.held_out_predictions().shape == (0, 6)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_rows_beyond_memory_go_through_files(data, tmp_path, monkeypatch, on_cluster):
    right = foldwise.fit(data, formula="kind ~ x", **PLAIN)
    (tmp_path / "parts").mkdir()
    for part in range(4):
        data[100 * part :][:100].to_parquet(tmp_path / "parts" / f"{part}.parquet")
    monkeypatch.setattr(row_margins, "_SHARE_OF_SPARE", 0)
    monkeypatch.setattr(row_margins, "_BYTES_PER_SPAN", 22 * 70)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if on_cluster:
        client = pytest.importorskip("distributed").Client
        local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
        with client(processes=False, n_workers=2, **local) as own:
            result = foldwise.fit(tmp_path / "parts", formula="kind ~ x", client=own, **PLAIN)
    else:
        result = foldwise.fit(tmp_path / "parts", formula="kind ~ x", memory_limit="1MB", **PLAIN)
    assert [len(frame) for frame in result.held_out_frames()] == [70] * 5 + [50]
    found, expected = result.held_out_predictions(), right.held_out_predictions()
    assert found[:, :3].equals(expected[:, :3])
    assert found[:, 3:].to_numpy() == approx(expected[:, 3:].to_numpy(), abs=1e-6)
    assert foldwise.compare(result, right).test.value == approx(0, abs=1e-6)
    copied = pickle.loads(pickle.dumps(result.row_margins))
    assert len(list(tmp_path.glob("foldwise-*/*"))) == 6
    del result
    gc.collect()
    assert not list(tmp_path.glob("foldwise-*"))
    assert sum(map(len, copied.in_order())) == 400


def test_the_file_is_written_on_request_and_never_left_stale(data, tmp_path):
    result, file = foldwise.fit(data, formula="kind ~ x", **PLAIN), tmp_path / "held_out.csv"
    for _ in range(2):
        result.save(tmp_path, report=False, held_out=True)
    written, right = (
        pl.read_csv(file, schema_overrides={"part": pl.String}),
        result.held_out_predictions(),
    )
    assert written.drop("prediction").equals(right.drop("prediction"))
    assert set(written["prediction"]) == {"'=a", "b", "c"}
    with pytest.raises(foldwise.InputError, match="being read"):
        foldwise.fit(file, "row", out=tmp_path, **PLAIN)
    foldwise.fit(data, formula="y ~ x", out=tmp_path, **PLAIN)
    assert not file.exists()


@pytest.mark.parametrize("text", ["mine\n1\n", "row,part,prediction\n0,test,1\n"])
def test_a_users_own_file_is_neither_replaced_nor_removed(data, tmp_path, text):
    (file := tmp_path / "held_out.csv").write_text(text)
    result = foldwise.fit(data, formula="y ~ x", **PLAIN)
    with pytest.raises(foldwise.InputError, match="did not write it"):
        result.save(tmp_path, report=False, held_out=True)
    assert list(tmp_path.iterdir()) == [file]
    result.save(tmp_path, report=False)
    assert file.read_text() == text


def test_the_option_writes_the_file_and_is_checked_before_the_fit(data, run, tmp_path):
    data.to_csv("t.csv", index=False)
    words = "fit", "t.csv", "--formula", "y ~ x", "--no-report", "--held-out"
    assert "held_out.csv" in run(*words).stdout
    right = foldwise.fit("t.csv", formula="y ~ x").held_out_predictions()
    assert pl.read_csv("t.foldwise/held_out.csv", schema=right.schema).equals(right)
    (tmp_path / "t.foldwise" / "held_out.csv").write_text("mine")
    with pytest.raises(foldwise.InputError, match="did not write it"):
        foldwise.fit("absent.csv", "y", out="t.foldwise", held_out=True)
    with pytest.raises(foldwise.InputError, match="needs out="):
        foldwise.fit(data, "y", held_out=True)
