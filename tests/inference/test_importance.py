import msgspec
import numpy as np
import polars as pl
import pytest

import foldwise

ONCE = {"alpha": 0, "folds": 0, "test_size": 0, "no_report": True}


def skewed(rows=600):
    rng = np.random.default_rng(0)
    x, z, kind = rng.lognormal(size=rows), rng.normal(size=rows), rng.choice(list("abc"), rows)
    y = np.sqrt(x) + z * (kind == "a") + rng.normal(size=rows) / 5
    columns = {"x": x, "z": np.where(rng.random(rows) < 0.1, np.nan, z), "kind": kind, "y": y}
    return pl.DataFrame({**columns, "w": rng.integers(1, 9, rows) * (1 + 5 * (x > 1))}).fill_nan(
        None
    )


def sizes(model):
    return {":".join(model.inputs[i].name for i in e.inputs): e.size for e in model.importance}


@pytest.mark.filterwarnings("ignore::foldwise.model.model.DataWarning")
@pytest.mark.parametrize("formula", ["y ~ ns(x, 5) + z * kind", "y ~ x + z + kind", "y ~ x * z"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_a_size_is_the_spread_of_the_contribution_on_the_rows(formula, weights):
    table = skewed()
    model = foldwise.fit(table, formula=formula, weights=weights, missing="impute", **ONCE).model
    shares = model.predict_table(table, contributions=True).select(r"^contribution\[[^I].*$")
    w = table["w"].to_numpy() if weights else None
    expected = {
        share.name[13:-1]: np.sqrt(np.cov(share.to_numpy(), aweights=w, ddof=0)) for share in shares
    }
    assert sizes(model) == pytest.approx(expected, rel=1e-6)


def test_a_long_table_is_sampled_and_the_sizes_are_saved(tmp_path):
    table = skewed(20_000)
    foldwise.fit(table, formula="y ~ ns(x, 5)", **ONCE).model.save(tmp_path / "model.json")
    found = sizes(foldwise.load(tmp_path / "model.json"))
    assert found == pytest.approx({"x": table["x"].sqrt().std()}, rel=0.1)


def test_a_size_for_an_input_that_is_not_there_is_damage(tmp_path):
    model = foldwise.fit(skewed(), formula="y ~ x", **ONCE).model
    wrong = msgspec.structs.replace(model.importance[0], inputs=(1,))
    msgspec.structs.replace(model, importance=(wrong,)).save(tmp_path / "model.json")
    with pytest.raises(foldwise.InputError, match="wrong importance"):
        foldwise.load(tmp_path / "model.json")
