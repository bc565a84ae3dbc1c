"""A banded model's lookup tables in the report."""

import re

import numpy as np
import pytest
from pages_support import words

import foldwise
from foldwise.report import report_html
from foldwise.report.sections.band_tables import elements


def test_the_largest_table_comes_first_and_bars_draw_the_factors():
    random = np.random.default_rng(0)
    weak, strong = random.uniform(-1, 1, (2, 800))
    y = np.where(weak + 3 * strong > random.logistic(size=800), "yes", "no")
    result = foldwise.fit({"a": weak, "b": strong, "y": y}, "y", shapes="bands", folds=3)
    _, *tables = elements(result.model)
    assert [table.title for table in tables] == ["b", "a"]
    rows = [row for table in tables for row in table.rows]
    lengths = np.array([row[1].value - row[1].zero for row in rows])
    logs = np.log([float(row[2]) for row in rows])
    assert lengths / lengths.max() == pytest.approx(logs / logs.max(), abs=0.01)
    assert all(re.fullmatch(r"[\d.]+%", cell) for row in rows for cell in row[-3:])
    assert "`" not in words(report_html(result))
