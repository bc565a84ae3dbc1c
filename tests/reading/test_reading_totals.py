import warnings

import numpy as np
import pytest
import xlsxwriter
from pytest import approx
from reading_support import load, refusal, save

import foldwise

HEADER = ["shop", "staff", "sales", "rate"]


def shops(count=24, seed=0):
    rng = np.random.default_rng(seed)
    columns = rng.integers(5, 50, count), rng.integers(500, 2000, count), rng.random(count).round(3)
    return [[f"shop {i}", *(c[i].item() for c in columns)] for i in range(count)]


def total(label, rows, rate=None):
    _, staff, sales, rates = zip(*rows, strict=True)
    return [label, sum(staff), sum(sales), round(np.mean(rates), 3) if rate is None else rate]


def text(rows, header=HEADER):
    cells = ([f'"{c}"' if "," in str(c) else str(c) for c in row] for row in [header, *rows])
    return "".join(",".join(row) + "\n" for row in cells)


def grouped(rows, size, label, *, above=False):
    for start in range(0, len(rows), size):
        group = rows[start : start + size]
        subtotal = total(label.format(start), group)
        yield from [subtotal, *group] if above else [*group, subtotal]


ROWS = shops()
MEAN = ["Average", *np.mean([row[1:] for row in ROWS], axis=0).round(2).tolist()]
FORMS = {
    "first": [total("합계", ROWS), *ROWS],
    "middle": [*ROWS[:7], total("All", ROWS), *ROWS[7:]],
    "with a year": [*ROWS, total("Total 2024", ROWS, "")],
    "any name": [total("Scotland", ROWS), *ROWS],
    "no name": [*ROWS, total("", ROWS, "")],
    "rounded": [*ROWS, ["All shops", *(round(v, -1) for v in total("", ROWS)[1:3]), ""]],
    "sum and mean": [*ROWS, total("Sum", ROWS), MEAN],
    "subtotals": [*grouped(ROWS, 4, "소계"), total("합계", ROWS)],
    "subtotals above": [total("Scotland", ROWS), *grouped(ROWS, 6, "Area {} total", above=True)],
    "one word for both": [*grouped(ROWS, 2, "Total"), total("Total", ROWS)],
    "a group of one": list(grouped(ROWS, 23, "Subtotal")),
    "nested": [
        *grouped(ROWS[:12], 4, "소계"),
        total("계", ROWS[:12]),
        *grouped(ROWS[12:], 4, "소계"),
        total("계", ROWS[12:]),
        total("총계", ROWS),
    ],
    "source": [*ROWS, total("Total", ROWS), ["Source: our tills", "", "", ""]],
    "short notes": [*ROWS, total("All", ROWS), [], ["Source: tills", " 2024"], ["* closed in May"]],
    "a sentence": [*ROWS, [], ["Figures for May are provisional."]],
    "Korean note": [*ROWS, ["", "자료: 통계청", "", ""]],
}


@pytest.mark.parametrize("where", ["spilled", "sheet"])
@pytest.mark.parametrize("form", FORMS)
def test_totals_and_notes_leave_the_clean_table(tmp_path, form, where):
    path = save(tmp_path, text(FORMS[form]))
    if where == "sheet":
        with xlsxwriter.Workbook(path := tmp_path / "table.xlsx") as book:
            sheet = book.add_worksheet()
            for line, row in enumerate([HEADER, *FORMS[form]]):
                sheet.write_row(line, 0, row)
    found = load(path, memory_limit=10_000 if where == "spilled" else None)
    assert list(map(list, zip(*found.columns.values(), strict=True))) == ROWS
    assert "Skipped" in found.notes
    lines = [line for line, row in enumerate(FORMS[form], 2) if row in ROWS]
    assert [int(place.split()[1]) for place in found.places] == lines


@pytest.mark.parametrize("label", ["All", "Scotland"])
@pytest.mark.parametrize("dress", ["${:,}", "{:,} kg"])
def test_sums_of_numbers_written_as_text(tmp_path, label, dress):
    rows = [*ROWS[:9], total(label, ROWS), *ROWS[9:]]
    path = save(tmp_path, text([[a, f"{b}명", dress.format(c), d] for a, b, c, d in rows]))
    assert load(path).columns["sales"] == [row[2] for row in ROWS]


def test_many_subtotals(tmp_path):
    rows = shops(3000)
    found = load(save(tmp_path, text(grouped(rows, 3, "Total"))))
    assert (found.columns["sales"], found.partitions) == ([row[2] for row in rows], 1)


def test_real_rows_beside_a_total_stay(tmp_path):
    rows = [["All Saints", 7, 900, 0.5], *ROWS, ["Total Sports", 9, 800, 0.25], ["New", "", "", ""]]
    path = save(tmp_path, text([total("Total", rows[:-1]), *rows]))
    assert load(path).columns["shop"] == [row[0] for row in rows]


@pytest.mark.parametrize("last", ["shop 24,12", "shop 24"])
def test_a_row_cut_short_is_no_footnote(tmp_path, last):
    assert "line 26" in refusal(save(tmp_path, text(ROWS) + last))


@pytest.mark.parametrize("last", ["Exported,,12,0.5", "Notes,a,b,c", "Note: new,1,2,3", "Ayr,,,"])
def test_a_sparse_or_oddly_named_row_is_no_footnote(tmp_path, last):
    assert len(load(save(tmp_path, text(ROWS) + last), {"shop": None}).columns["shop"]) == 25


DRAWS = {
    "small integers": lambda rng, shape: rng.integers(0, 6, shape),
    "zero or one": lambda rng, shape: rng.integers(0, 2, shape),
    "mostly zeros": lambda rng, shape: rng.integers(1, 9, shape) * (rng.random(shape) < 0.15),
    "centred": lambda rng, shape: ((x := rng.normal(size=shape)) - x.mean(axis=0)).round(3),
    "heavy tails": lambda rng, shape: rng.lognormal(3, 2, shape).round(1),
    "doubling": lambda rng, shape: np.outer(2 ** (np.arange(shape[0]) % 40), np.ones(shape[1])),
}


def random_table(rng, draw, words):
    count, width = rng.choice([3, 4, 6, 10, 30, 100]), rng.choice([1, 2, 4, 12])
    labels = rng.choice(["a", "b", "c"], count).astype(object)
    if words:
        labels[rng.choice(count, rng.choice([1, 1 + count // 3]))] = rng.choice(words)
    rows = zip(labels, DRAWS[draw](rng, (count, width)).tolist(), strict=True)
    return [[label, *cells] for label, cells in rows], ["k", *(f"x{i}" for i in range(width))]


@pytest.mark.parametrize("draw", DRAWS)
def test_no_real_row_is_lost(tmp_path, draw):
    rng = np.random.default_rng(0)
    # Each of 1, 2, 4, 8 is nearly the sum of those before it, so only a label could tell.
    for words in [[], [] if draw == "doubling" else ["All", "Average", "Total loss"]] * 5:
        rows, header = random_table(rng, draw, words)
        assert len(load(save(tmp_path, text(rows, header))).columns["k"]) == len(rows)


def fitted(tmp_path, rows, **options):
    path = save(tmp_path, text(rows), "training.csv")
    return foldwise.fit(path, "sales", folds=0, test_size=0, alpha=0, **options).model


def test_a_row_that_the_model_can_read_is_predicted_but_a_total_is_not_scored(tmp_path):
    model = fitted(tmp_path, ROWS, drop=["shop"])
    clean = model.score(tmp_path / "training.csv")
    rows = [total("Total", ROWS), *ROWS]
    path, slopes = save(tmp_path, text(rows)), model.coefficients
    expected = [slopes["Intercept"] + slopes["staff"] * r[1] + slopes["rate"] * r[3] for r in rows]
    assert model.predict(path) == approx(expected)
    assert model.predict_table(path, keep=["shop"])["shop"].to_list() == [row[0] for row in rows]
    with pytest.warns(foldwise.DataWarning, match="'Total' row on line 2"):
        assert model.score(path) == clean


def test_a_trained_level_is_data_and_another_word_is_not(tmp_path):
    model = fitted(tmp_path, [[["Good", "Average"][i % 2], *r[1:]] for i, r in enumerate(ROWS)])
    rows = [["Good", *row[1:]] for row in ROWS]
    path = save(tmp_path, text([*rows, MEAN]))
    with warnings.catch_warnings(action="error"):
        errors = model.predict(path) - [row[2] for row in [*rows, MEAN]]
        assert model.score(path)["rmse"].value == approx(np.sqrt(np.mean(errors**2)))
    with pytest.warns(foldwise.DataWarning, match="'Total' row"):
        assert len(model.predict(save(tmp_path, text([*rows, total("Total", rows)])))) == 24


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_table", "score"])
@pytest.mark.parametrize("extra", [",,,\n", "Source: tills\n", "Total,,12,\n"])
def test_the_caller_is_warned_of_each_skipped_row(tmp_path, method, extra):
    rows = [[name, staff, sales % 2, rate] for name, staff, sales, rate in ROWS]
    model = fitted(tmp_path, rows, drop=["shop"])
    with pytest.warns(foldwise.DataWarning, match="Skipped") as caught:
        getattr(model, method)(save(tmp_path, text(rows) + extra))
    assert [warning.filename for warning in caught] == [__file__]
