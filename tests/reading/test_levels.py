"""Which labels are one level, and their order; and roles that ignore how rows are filed."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from samples import fit_once

import foldwise


def effects(labels, **options):
    """Each label's y is its place in the list."""
    y = np.tile(np.arange(len(labels), dtype=float), 4)
    cells = pl.concat([labels] * 4) if isinstance(labels, pl.Series) else labels * 4
    model = fit_once(pl.DataFrame({"g": cells, "y": y}), **options).model
    return model, model.inputs[0].levels


@pytest.mark.parametrize(
    ("labels", "options", "levels"),
    [
        (["10", "100", "20", "5"], {"categorical": "g"}, ("5", "10", "20", "100")),
        (["b", "10", "5"], {"categorical": "g"}, ("10", "5", "b")),
        (["aa", "Aa", "AA"], {}, ("AA", "Aa", "aa")),
        (["aa", "Aa", "bb"], {"keep_case": True}, ("Aa", "aa", "bb")),
        (pl.Series(["aa", "Aa", "bb"], dtype=pl.Categorical), {}, ("Aa", "aa", "bb")),
        (pl.Series(["a", "A", "z"], dtype=pl.Enum(["z", "x", "a", "A"])), {}, ("z", "a", "A")),
    ],
)
def test_levels_and_their_order(labels, options, levels):
    model, found = effects(labels, **options)
    assert found == levels
    assert model.predict({"g": list(labels)}) == approx(range(len(labels)), abs=1e-9)


@pytest.mark.parametrize("commonest", ["A1 b", "Ａ１\u3000ｂ"])
def test_full_width_characters_are_merged_and_matched(commonest):
    labels = [commonest, commonest, "A1 b", "Ａ1 B", "서울"]
    model, levels = effects(labels)
    assert set(levels) == {commonest, "서울"}
    assert model.predict({"g": [*labels, "a１ ｂ"]}) == approx([1.5] * 4 + [4, 1.5])


def test_levels_that_were_kept_apart_by_width_predict_apart():
    model, _ = effects(["A", "Ａ", "b"], keep_case=True)
    assert model.predict({"g": ["A", "Ａ", "a", "ａ", "ｂ"]}) == approx([0, 1, 0, 1, 2], abs=1e-9)


@pytest.mark.parametrize("cells", [[1.0, np.nan, 3, 7], ["1 kg", "NA", "3 kg", "7 kg"]])
def test_numbers_named_like_a_pattern(cells):
    table = {"^a$": cells, "y": [2.0, 5, 6, 14]}
    assert fit_once(table).model.predict(table) == approx(table["y"])


def test_case_is_merged_by_default_in_plain_text():
    assert effects(["Seoul", "Seoul", "SEOUL", "Busan"])[1] == ("Busan", "Seoul")


def test_the_baseline_is_found_by_its_case():
    model = fit_once(
        {"g": ["aa", "Aa"] * 3, "y": [1, 3.5] * 2 + [1, 3.6]}, formula='y ~ C(g, ref="aa")'
    ).model
    assert model.inputs[0].levels == ("aa", "Aa")


def test_classes_are_in_declared_order():
    x = np.arange(40.0)
    y = pl.Series(np.where(x % 3, "placebo", "high"), dtype=pl.Enum(["placebo", "high"]))
    target = fit_once(pl.DataFrame({"x": x % 7, "y": y})).model.target
    assert (target.classes, target.positive) == (("placebo", "high"), "high")


def test_groups_keep_their_case_when_asked():
    rng = np.random.default_rng(0)
    table = {"id": ["ab", "aB", "Ab", "cd", "cD"] * 8, "x": rng.random(40), "y": rng.random(40)}
    for keep_case, count in [(False, 2), (True, 5)]:
        found = fit_once(table, group="id", keep_case=keep_case).model.inference
        assert found.degrees_of_freedom == count - 1


@pytest.mark.parametrize("rows", [30, 400])
def test_roles_and_leaks_are_those_of_the_whole_table(tmp_path, rows):
    rng, parts = np.random.default_rng(0), []
    for day in range(20):
        part = pd.DataFrame({"floor_no": rng.permutation(rows) + 1, "level": day})
        part["order_no"] = rng.permutation(rows) * 3 + 10_000 * day
        part["y"] = day + 0.01 * rng.normal(size=rows)
        part.to_parquet(tmp_path / f"{day}.parquet")
        parts.append(part)
    whole, filed = (fit_once(data).to_dict() for data in (pd.concat(parts), tmp_path))
    assert filed["roles"] == whole["roles"]
    assert (filed["roles"]["floor_no"], filed["roles"]["order_no"]) == ("number", "identifier")
    leaks = [[n["columns"] for n in r["notes"] if n["code"] == "leak"] for r in (whole, filed)]
    assert leaks == [[["level"]]] * 2


def test_a_categorical_target_keeps_its_type():
    x = np.arange(40.0) % 7
    for y in [np.arange(40) % 3 * 5, np.arange(40) % 3 == 0]:
        table = pd.DataFrame({"x": x, "y": pd.Categorical(y)})
        model = foldwise.fit(table, "y", alpha=0.1).model
        assert model.predict(table).dtype == y.dtype
        assert model.score(table)["accuracy"].value == approx((model.predict(table) == y).mean())
