import numpy as np
import pytest

from foldwise.views.curve_words import describe_curve

X = np.linspace(0, 100, 21)


def words(y, reach=0.02, x=X):
    return describe_curve(x, np.asarray(y, float), reach + 0 * x, "{:.0f}".format)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (X / 50, "rises steadily"),
        (-X / 50, "falls steadily"),
        (np.minimum(X, 40) / 20, "rises, then levels off near 40"),
        (-np.maximum(X, 60) / 20, "is level up to about 60, then falls"),
        (X.clip(35, 70) / 20, "rises between 35 and 70, and is level elsewhere"),
        (-np.abs(X - 40) / 20, "has a peak near 40"),
        ((X - 55) ** 2 / 900, "is U-shaped, lowest near 55"),
        (np.interp(X, [45, 55], [0, 1]), "has a step up near 50"),
        (np.interp(X, [15, 25], [1, 0]), "has a step down near 20"),
        (np.sqrt(X), "rises, steeply at first"),
        (X**2 / 1000 + X / 20, "rises, steeply at the end"),
        (np.sin(X / 100 * 2 * np.pi), "rises and falls: highest near 25, lowest near 75"),
        (0 * X, "has no clear direction"),
    ],
)
def test_each_form_has_its_words(y, expected):
    assert words(y) == expected


def test_a_wiggle_is_named_only_if_it_leaves_the_band():
    wiggle = np.sin(X / 100 * 4 * np.pi)
    assert words(wiggle, reach=0.5).startswith("rises and falls")
    assert words(wiggle, reach=1.1) == "has no clear direction"
    assert words(X / 10 + wiggle, reach=1.1) == "rises"


def test_a_doubtful_end_does_not_make_a_peak():
    y, reach = np.r_[X[:-1] / 50, -3], np.r_[np.full(20, 0.05), 6]
    assert words(y, reach) == "rises steadily"


def test_a_steep_start_on_a_skewed_column_is_no_step():
    x = np.geomspace(1, 1000, 21)
    assert words(1 - np.exp(-x / 20), x=x).startswith("rises, then levels off")
