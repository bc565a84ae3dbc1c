import csv
import io

import polars as pl
import pytest

from foldwise.system.safe_csv import write_csv


def written(*frames):
    out = io.BytesIO()
    write_csv(frames, out)
    return list(csv.reader(io.StringIO(out.getvalue().decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\rx", " =1", "＝1"])
def test_formulas_stay_text(text):
    assert written(pl.DataFrame({text: [text]})) == [[f"'{text}"]] * 2


@pytest.mark.parametrize("text", ["-5", "-1,234.5", "-1e-3", "-.5", "-3%", "a=b", "007", "서울"])
def test_other_text_is_left_alone(text):
    assert written(pl.DataFrame({text: [text]})) == [[text]] * 2


def test_one_header_full_floats_and_a_line_for_every_row():
    frame = pl.DataFrame({"x": [-1 / 3, None]})
    assert written(frame, frame) == [["x"], *[[repr(-1 / 3)], [""]] * 2]
