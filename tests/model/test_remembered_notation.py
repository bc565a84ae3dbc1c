"""A model reads new rows as it read its training rows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from samples import fit_once

import foldwise

# These models train on three rows, so new values are often far from them.
pytestmark = pytest.mark.filterwarnings("error::foldwise.DataWarning", "ignore:.*far outside")


@pytest.fixture
def trained(tmp_path):
    """Fits y = x exactly on a column as written, and predicts a new file through a saved model."""

    def train(cells, values, **options):
        pd.DataFrame({"x": cells, "y": values}).to_csv(tmp_path / "old.csv", index=False)
        foldwise.fit(tmp_path / "old.csv", "y", alpha=0, folds=0, test_size=0, **options).save(
            tmp_path / "m", report=False
        )

        def predict(text, **reading):
            (tmp_path / "new.csv").write_text(text, encoding="utf-8")
            return foldwise.load(tmp_path / "m").predict(tmp_path / "new.csv", **reading)

        return predict

    return train


def test_the_decimal_mark_settles_only_what_is_ambiguous(trained):
    predict = trained(["1.250.000", "2.000", "35", "410.500"], [1_250_000, 2000, 35, 410_500])
    for text in ["x,k\n250.000,1\n", "x;k\n250.000;1\n", "x\tk\n250.000\t1\n"]:
        with pytest.warns(foldwise.DataWarning, match="decimal comma"):
            assert predict(text) == approx([250_000])
    assert predict("x,k\n250.000,1\n0.5,1\n") == approx([250, 0.5])
    assert predict("x,k\n250.000,1.25\n") == approx([250])
    assert predict("x,k\n250.000,1\n", decimal=".") == approx([250])


def test_a_decimal_point_is_remembered_too(trained):
    predict = trained(["0.5", "1.25", "7.75"], [0.5, 1.25, 7.75])
    assert predict("x;k\n1,234;1\n") == approx([1234])


def test_a_stored_number_is_never_taken_for_thousands(tmp_path):
    model = fit_once({"x": ["0,5", "1,5", "2,5"], "y": [0.5, 1.5, 2.5]}).model
    pd.DataFrame({"x": [1.125], "k": [1]}).to_json(tmp_path / "n", orient="records", lines=True)
    assert model.predict(tmp_path / "n") == approx([1.125])


@pytest.mark.parametrize(
    ("cells", "day"),
    [
        (["13/01/2024", "14/01/2024", "15/01/2024"], 32),
        (["1/13/2024", "1/14/2024", "1/15/2024"], 2),
    ],
)
def test_the_date_order(trained, cells, day):
    assert trained(cells, [13, 14, 15])("x\n01/02/2024\n") == approx([day])


def test_dates_that_showed_no_order_settle_nothing(trained):
    predict = trained(["2024-01-13", "2024-01-14", "2024-01-15"], [13, 14, 15])
    with pytest.raises(foldwise.InputError, match="day from the month"):
        predict("x\n01/02/2024\n")


def test_units(trained):
    predict = trained(["70 lb", "80 lb", "95 lb"], [70, 80, 95])
    assert predict("x\n75 lbs\n") == predict("x\n75\n") == approx([75])
    with pytest.raises(foldwise.InputError, match=r"'75 kg' at line 2.*'lb'"):
        predict("x\n75 kg\n")


def test_another_scale_of_the_same_money(trained):
    predict = trained(["3만원", "5만원", "9만원"], [3, 5, 9])
    assert predict('x\n"40,000원"\n') == approx([4])


def test_a_percent_sign_that_is_lost_or_gained(trained):
    predict = trained(["5%", "7%", "9%"], [5, 7, 9])
    assert predict("x\n8%\n") == approx([8])
    with pytest.warns(foldwise.DataWarning, match="7% must be written 0.07"):
        assert predict("x\n0.08\n") == approx([8])
    with pytest.warns(foldwise.DataWarning, match="no unit"):
        trained([5, 7, 9], [5, 7, 9])("x\n8%\n")


def test_codes_match_with_or_without_their_zeros(trained):
    predict = trained(["02134", "10001", "007", "0007"] * 3, [1, 2, 3, 6] * 3)
    assert predict("x\n2134\n10001\n") == approx([1, 2])
    with pytest.warns(foldwise.DataWarning, match="unseen"):
        assert predict("x\n7\n") == approx([3])  # the average of all four
    predict = trained([2134, 10001, 30301] * 3, [1, 2, 6] * 3, categorical="x")
    assert predict("x\n02134\n") == approx([1])


def test_arrays_refuse_the_options_that_add_columns():
    x = np.arange(20.0)
    model = fit_once({"x": x, "y": x % 3 == 0}).model
    with pytest.raises(foldwise.InputError, match="predict_table"):
        model.predict_proba({"x": x}, interval=0.9)
