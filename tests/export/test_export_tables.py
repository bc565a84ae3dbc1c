"""A banded model's points, table and workbook."""

import io
import json
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from msgspec.structs import replace
from openpyxl.formula.translate import Translator
from pytest import approx

import foldwise
from foldwise import export
from foldwise.errors import InputError
from foldwise.report.page import report_html

POINTS = "600:50:20"
HOMES = ["=1+1", "a*", "a?c", "Own", "02134", "7", "<r>&</r>", "서울", "x" * 300, None]
HEADER = 4


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    home, days = rng.integers(len(HOMES), size=rows), rng.integers(0, 1500, rows)
    data = pd.DataFrame({"debt": rng.uniform(0, 1, rows).round(2), "new": rng.random(rows) < 0.5})
    data["home"] = pd.Series(np.array(HOMES, object)[home], dtype=object)
    data["months"] = rng.choice([np.nan, -9, 1], rows, p=[0.1, 0.1, 0.8])
    data.loc[data.months == 1, "months"] = rng.uniform(100, 200, (data.months == 1).sum()).round()
    data["start"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    z = (4 * data.debt - 2) * data.new + home % 4 / 2 + days / 900 - 2
    z += np.where(data.months > 0, data.months / 60 - 2.5, np.where(data.months < 0, 1.5, -1))
    years = rng.uniform(0.5, 2, rows)
    claims = rng.poisson(years * np.exp(z / 2))
    return data.assign(bad=1 * (z > rng.logistic(size=rows)), years=years, claims=claims)


@pytest.fixture(scope="module")
def fitted():
    data = loans(3000, 0).drop(columns=["years", "claims"])
    return data, foldwise.fit(data, "bad", shapes="bands", max_bands=4, folds=2)


@pytest.fixture(scope="module")
def card(fitted):
    return fitted[1].model


@pytest.fixture(scope="module")
def tariff():
    data = loans(1000, 1)[["home", "months", "years", "claims"]]
    how = {"exposure": "years", "na": "-9", "shapes": "bands", "folds": 2, "no_report": True}
    return foldwise.fit(data, "claims", task="poisson", **how).model


@pytest.mark.parametrize("scale", [POINTS, "0:1:-40", "500:0.5:3"])
def test_points_add_up_and_follow_the_odds(card, scale):
    found = card.predict_table(loans(500, 2), points=scale, contributions=True).to_pandas()
    points, odds, doubling = map(float, scale.split(":"))
    exact = points + doubling * np.log2((1 - found.probability) / found.probability / odds)
    assert found.points.dtype == np.int64
    assert (found.filter(like="points[").sum(axis=1) == found.points).all()
    assert abs((found.points - exact).mean()) < 0.6
    # No wider than plain rounding's errors, which are uniform.
    assert (found.points - exact).std() < np.sqrt(len(card.shapes) / 12)
    table = export.to_table(card, scale)
    assert set(found["points[debt:new]"]) <= set(table.filter(effect="debt:new")["points"])


@pytest.mark.parametrize("scale", ["600", "a:b:c", "600:0:20", "600:50:0", "nan:50:20", 600])
def test_a_wrong_scale_is_refused(card, scale):
    with pytest.raises(InputError, match="points"):
        export.to_table(card, scale)


def test_points_need_odds_and_tables_need_bands(card, tariff):
    for model in (tariff, replace(card, target=replace(card.target, link="probit"))):
        with pytest.raises(InputError, match="logit link"):
            export.to_table(model, POINTS)
    with pytest.raises(InputError, match="lookup tables"):
        export.to_table(replace(card, shape_scores=None))


def holds(data, row, suffix):
    """Which rows are in a band, from its machine-readable columns alone."""
    if (name := row["column" + suffix]) is None:
        return np.full(len(data), True)
    x, low, high, code = data[name], *(row[own + suffix] for own in ("low", "high", "code"))
    missing = x.isna() & row["missing" + suffix]
    if levels := row["levels" + suffix]:
        return missing | x.map(str).isin(json.loads(levels))
    x = (x - pd.Timestamp(0)).dt.days if name == "start" else x.astype(float)
    return missing | (x == code if low is None else (x >= low) & (x < high) & (x != -9))


def test_the_table_alone_predicts_and_describes_the_rows(fitted, card):
    data, table, margin = fitted[0], export.to_table(card), 0
    chances = card.predict_proba(data)[:, 1]
    assert table["code"].drop_nulls().to_list() == [-9]
    for row in table.filter(pl.col("share") > 0).iter_rows(named=True):
        inside = np.asarray(holds(data, row, "") & holds(data, row, "_2"))
        margin += inside * np.log(row["factor"])
        assert row["share"] == approx(inside.mean())
        if row["column"]:
            means = data.bad[inside].mean(), chances[inside].mean()
            assert (row["observed"], row["predicted"]) == approx(means, abs=1e-4)
    assert 1 / (1 + np.exp(-margin)) == approx(chances)


def test_intervals_are_those_of_the_effect(card):
    rows = export.to_table(card).filter(effect="start")[1:]
    effect = card.effect("start", at=rows["low"].cast(pl.Date).to_list())
    assert rows["lower", "upper"].to_numpy() == approx(effect["lower", "upper"].to_numpy())


def test_a_quantile_has_no_means(tariff):
    model = replace(tariff, task="quantile", target=replace(tariff.target, quantile=0.9))
    table = export.to_table(model)
    assert table["observed"].count() == table["predicted"].count() == 0 and "factor" not in table


def test_the_command_the_screen_and_the_report(run, fitted, card, tmp_path):
    card.save("m.json")
    written = run("export", "m.json", "--format", "table", "--points", POINTS).stdout
    table = pl.read_csv(io.StringIO(written), infer_schema=False)
    assert table["points"].cast(int).equals(export.to_table(card, POINTS)["points"])
    assert not table["band"].str.starts_with("=").any()
    assert run("export", "m.json", "--format", "xlsx").returncode == 2
    assert run("export", "m.json", "--format", "csv", "--points", POINTS).returncode == 2
    assert run("export", "m.json", "--format", "xlsx", "--out", "m.xlsx").returncode == 0
    cells = [c for row in openpyxl.load_workbook(tmp_path / "m.xlsx")["Bands"] for c in row]
    assert set(HOMES) <= {c.value for c in cells} and "f" not in {c.data_type for c in cells}
    for shown in (run("show", "m.json").stdout, report_html(fitted[1])):
        assert "The lookup tables" in shown and "any other level" in shown


def calculated(path):
    rows = list(openpyxl.load_workbook(path, data_only=True)["Calculator"].values)
    return pd.DataFrame(rows[HEADER:], columns=rows[HEADER - 1], dtype=object)


def assert_predicts(model, found, points=None, scale=1):
    inputs = found[[name for name in found if name in {own.column for own in model.inputs}]]
    rows = inputs.assign(home=inputs.home.map(str, na_action="ignore")).infer_objects()
    for right in model.predict_table(rows, contributions=True, points=points):
        if right.dtype == pl.String:
            assert found[right.name].tolist() == right.to_list()
        elif "Intercept" not in right.name:
            right = right * scale if right.name == "prediction" else right
            values = right.replace(-np.inf, -9999) if right.dtype.is_float() else right
            assert found[right.name].tolist() == approx(values.to_list(), abs=1e-9), right.name


def test_the_stored_values_are_right(card, tariff, tmp_path):
    for model, points in [(card, POINTS), (tariff, None)]:
        export.to_xlsx(model, tmp_path / "m.xlsx", points)
        assert_predicts(model, calculated(tmp_path / "m.xlsx"), points)


def type_in(sheet, data):
    names = [cell.value for cell in sheet[HEADER]]
    first = [(cell.value, cell.coordinate) for cell in sheet[HEADER + 1]]
    for row, values in enumerate(data.to_dict("records"), HEADER + 1):
        for column, (name, (formula, origin)) in enumerate(zip(names, first, strict=True), 1):
            cell = sheet.cell(row, column)
            if name in values:
                cell.value = None if pd.isna(values[name]) else values[name]
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
            else:
                cell.value = Translator(formula, origin).translate_formula(cell.coordinate)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_calculates_what_predict_does(card, tariff, tmp_path):
    def like(model, task=None, **target):
        return replace(model, task=task or model.task, target=replace(model.target, **target))

    plain = replace(tariff, offsets=(replace(tariff.offsets[0], is_exposure=False),))
    ordered = {"classes": ("a", "=b", "c"), "positive": None, "cutpoints": (-0.5, 0.7)}
    models = {
        "card": card,
        "tariff": tariff,
        **{link: like(card, link=link) for link in ("probit", "cloglog", "log")},
        "share": like(card, classes=(), positive=None),
        "ordinal": like(card, "ordinal", **ordered),
        "linear": like(plain, "linear", never_negative=True),
        "ceiling": like(plain, "linear", link="log", ceiling=3.0),
        "root": like(plain, "linear", transform="sqrt", correction=0.2),
    }
    data, table = loans(40, 3), export.to_table(card)
    odd = [" OWN ", "abc", "a~*", "*", 2134, 7, "7.0", "NA", "x" * 299, "never seen", *HOMES]
    data.loc[: len(odd) - 1, "home"] = odd
    data.loc[0, ["debt", "start", "years"]] = np.nan, pd.NaT, 0
    for name in ("debt", "months", "start"):  # exactly at the breaks
        lows = table.filter(pl.col("low").is_finite(), column=name)["low"].unique().to_numpy()
        data.loc[1 : len(lows), name] = pd.to_datetime(lows, unit="D") if name == "start" else lows
    for name, model in models.items():
        export.to_xlsx(model, path := tmp_path / f"{name}.xlsx", POINTS if model is card else None)
        book = openpyxl.load_workbook(path)
        type_in(book["Calculator"], data)
        if model is tariff:
            assert book["Tables"].cell(HEADER, 6).value == "factor"
            book["Tables"].cell(HEADER + 1, 6).value *= 2
            wrong = [{"months": "12 kg", "years": 1}, {"months": 1}, {"months": 1, "years": -1}]
            type_in(book["Calculator"], pd.concat([data, pd.DataFrame(wrong)]))
        book.save(path)  # without the stored values
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "done"]
    subprocess.run([*command, *(f"{name}.xlsx" for name in models)], cwd=tmp_path, check=True)
    for name, model in models.items():
        found = calculated(tmp_path / "done" / f"{name}.xlsx")
        points, scale = POINTS if model is card else None, 1 + (model is tariff)
        assert_predicts(model, found[: len(data)], points, scale)
        refused = [str(own)[0] for own in found.prediction[len(data) :]]
        assert refused == ["#"] * 3 * (model is tariff)
