"""Labels are matched as `predict` matches them."""

import unicodedata
from functools import cache

import numpy as np
import polars as pl
import pytest
from export_support import assert_agrees, fit

from foldwise.export import to_sql
from foldwise.reading.cells.vocabulary import MISSING_LABELS

WORDS = (
    *("Flat", "O'Neil", "a\\b", '"q"', "50%", "a_b", "two\nlines", "x'); DROP TABLE data; --"),
    *("École", "Ecole", "Ärger [1]*?", "Straße", "Йошкар-Ола", "ΟΔΟΣ", "İzmir", "izmir", "Việt"),
    *("강남", "東京", "🙂", "v1.0", "v1", "None", "Na"),
)


@cache
def model_of(*levels):
    cells = list(levels) * 4
    y = np.random.default_rng(0).normal(size=len(cells)) + np.arange(len(cells)) % len(levels)
    return fit(pl.DataFrame({"g": cells, "y": y}), target="y", features="g", categorical="g")


def rows(cells):
    return pl.DataFrame({"g": cells})


def test_case_spaces_and_composition(engine):
    cased = [f(word) for word in WORDS for f in (str, str.upper, str.lower, str.swapcase)]
    forms = [unicodedata.normalize(form, word) for word in cased for form in ("NFC", "NFD")]
    padded = [f"{pad}{word}{pad}" for word in WORDS for pad in (" ", "\t\r\n", "\xa0\u3000\ufeff")]
    unseen = ["never", "Fla", "Flats", "F lat", "Ècole", "axb", "Ärger 1xy", "STRAẞE", "v1.00"]
    assert_agrees(engine, model_of(*WORDS), rows([*forms, *padded, *unseen]))


@pytest.mark.parametrize(
    "levels", [("a", "b"), ("a", "Nan", "na", None), ("EU", "APAC", "NA", None), ("+", "-", None)]
)
def test_spellings_of_missing(engine, levels):
    cells = [*sorted(MISSING_LABELS), " NA ", "  ", "na", "NAN", "None", "missing", ".", None]
    assert_agrees(engine, model_of(*levels), rows([*cells, *levels]))


@pytest.mark.parametrize(
    "cells",
    [
        [7, 10, 0, -3, 100, 1, 90210, None],
        [7.0, 10.0, 0.0, -3.0, 2.5, 7.5, 90210.0, float("nan"), None],
        ["7", "7.0", "7.00", "7.000", "7.0000", "7.", "07", "07.0", "10.0", "100", "2.5", "-3.0"],
    ],
    ids=["integers", "floats", "text"],
)
def test_codes(engine, cells):
    assert_agrees(engine, model_of(7.0, 10.0, 0.0, -3.0, 2.5, 90210.0, None), rows(cells))


@pytest.mark.parametrize(
    "levels",
    [("AA", "Aa", "aa"), ("AA", "aa", "École", "école", "Flat", "Зона", "7", None), ("Na", "NA")],
)
def test_levels_that_differ_only_in_case(engine, levels):
    named = [level for level in levels if level]
    cells = pl.Series(list(levels) * 4, dtype=pl.Enum(named))
    model = fit(
        pl.DataFrame({"g": cells, "y": np.arange(len(cells)) % len(levels)}),
        formula="y ~ g",
        task="linear",
    )
    assert set(model.inputs[0].levels) == set(levels)
    cased = [f(word) for word in named for f in (str, str.upper, str.lower, str.swapcase)]
    forms = [unicodedata.normalize(form, word) for word in cased for form in ("NFC", "NFD")]
    assert_agrees(engine, model, rows([*forms, " Aa\t", "0", " 1", "7.0", "Ecole", None]))


@pytest.mark.parametrize("database", ["sqlite", "duckdb", "mysql"], indirect=True)
def test_a_column_whose_collation_ignores_case(database):
    model, cells = model_of("AA", "Aa", "aa"), ["AA", "Aa", "aa", "aA"]
    collation = "utf8mb4_0900_ai_ci" if database.name == "mysql" else "NOCASE"
    database.execute(f"CREATE TEMPORARY TABLE data (g VARCHAR(9) COLLATE {collation})")
    database.execute("INSERT INTO data VALUES " + ", ".join(f"('{cell}')" for cell in cells))
    found = database.query(to_sql(model, database.name))["prediction"]
    assert len(set(found)) == 4
    assert found == pytest.approx(model.predict(rows(cells)).tolist())


@pytest.mark.parametrize(
    "cells",
    [
        [2134, 7, 90210, 501, 0],
        [2134.0, 501.0],
        ["2134", "02134", "002134", "2134.0", "00501", "07"],
    ],
    ids=["integers", "floats", "text"],
)
def test_codes_that_lost_their_leading_zeros(engine, cells):
    model = model_of("02134", "90210", "007", "07", "501", "00000")
    assert model.predict(rows([2134])) == model.predict(rows(["02134"]))
    assert_agrees(engine, model, rows(cells))


def test_a_label_that_looks_like_a_variable(engine):
    levels = ("${x}", "a${system:java.version}b", "\\${x}", "$${x}'", "ab")
    assert_agrees(engine, model_of(*levels), rows([*levels, "$"]))
    table = pl.DataFrame(
        {"x": np.arange(20.0), "y": ["${no}"] * 9 + ["${yes}", "${no}"] + ["${yes}"] * 9}
    )
    assert_agrees(engine, fit(table, target="y"), table)


@cache
def boolean_model(*cells):
    return fit(
        {"g": list(cells) * 6, "y": np.arange(6.0 * len(cells)) % len(cells) ** 2}, target="y"
    )


@pytest.mark.parametrize("levels", [(True, False), (True, False, None)])
def test_booleans(engine, levels):
    words = ["TRUE", " false ", "1", "0.0", "", "None", "N/A", None]
    for cells in [[True, False, None], [1, 0, None], [1.0, 0.0, None], words]:
        assert_agrees(engine, boolean_model(*levels), rows(cells))


@pytest.mark.parametrize("levels", [("Yes", "No", "Unsure"), ("Y", "N"), ("t", "f"), ("1", "0")])
def test_words_that_the_database_made_boolean(database, levels):
    model = model_of(*levels, None)
    found = database.predict(model, rows([True, False, None]))["prediction"]
    assert found == pytest.approx(model.predict(rows([*levels[:2], None])))


def test_a_word_among_booleans_gives_nothing(engine):
    found = engine.predict(boolean_model(True, False), rows(["maybe", "2"]))
    assert found == {"prediction": [None, None]}


def test_thousands_of_levels(engine):
    levels = [f"{'Zone' if i % 3 else 'Зона'} {i}" for i in range(2500)]
    cells = [*levels[::7], *(level.upper() for level in levels[::50]), "Zone 2500", None]
    assert_agrees(engine, model_of(*levels), rows(cells))


def test_columns_named_like_outputs_and_aliases(engine):
    names = ["prediction", "probability", "cell_0", "input_1", "kept_0", "source", "_0", "__1"]
    names += ["x", "spaces", "select", 'a"b', "a.b", "a`b", "면적"]
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(80, len(names))), schema=names)
    table = table.with_columns(key_0=rng.choice(["a", "b"], 80), y=rng.integers(0, 2, 80))
    assert_agrees(engine, fit(table, target="y"), table)


def test_what_training_declared_missing_stays_missing(engine):
    rng = np.random.default_rng(0)
    x, g = rng.choice([-999.0, 1, 2, 5], 60), rng.choice(["a", "b", "unknown"], 60)
    table = pl.DataFrame({"x": x, "g": g, "y": rng.normal(size=60)})
    model = fit(table, formula="y ~ log(x) + g", na=["-999", "unknown"])
    blanked = table.with_columns(
        pl.col("x").replace(-999, None), pl.col("g").replace("unknown", None)
    )
    assert model.predict(table).tolist() == model.predict(blanked).tolist()
    assert_agrees(engine, model, table)
