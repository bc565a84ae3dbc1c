import datetime as dt

import numpy as np
import pandas as pd
import pytest

from foldwise import InputError
from foldwise.arguments import SPAN, Span
from foldwise.splits.forward import Timeline
from foldwise.splits.gap import Gap


@pytest.mark.parametrize(
    ("given", "clean"),
    [
        ("2", 2),
        (0.5, 0.5),
        ("0d", 0),
        (" 3 Months", "3mo"),
        ("45s", "45s"),
        (dt.timedelta(weeks=1), "7d"),
        (dt.timedelta(seconds=1.5), "1.5s"),
        (pd.Timedelta(hours=36), "36h"),
        (np.timedelta64(60 * 10**9, "ns"), "1min"),
        (np.timedelta64(3, "M"), "3mo"),
    ],
)
def test_spans_become_what_a_flag_would_take(given, clean):
    assert SPAN.clean("gap", given) == clean


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (-1, "negative"),
        (dt.timedelta(days=-1), "negative"),
        ("3m", "such as 30min"),
        ("soon", "such as"),
        (float("inf"), "such as"),
        (True, "such as"),
        ("1.5mo", "whole months"),
    ],
)
def test_bad_spans(given, message):
    with pytest.raises(InputError, match=message):
        SPAN.clean("gap", given)


@pytest.mark.parametrize(("span", "months"), [(Span(1, "mo"), 1), (Span(1.5, "y"), 18)])
def test_months_follow_the_calendar(span, months):
    dates, epoch = pd.date_range("1967-12-01", "1972-04-01", freq="31h"), pd.Timestamp(0)
    starts, earlier = (
        ((own - epoch) / pd.Timedelta(days=1)).to_numpy()
        for own in (dates, dates - pd.DateOffset(months=months))
    )
    assert Gap(span, "t").opens(starts) == pytest.approx(earlier, abs=1e-9)


def test_rounding_never_trains_on_the_row_one_gap_back():
    times = np.arange(1000) / 10
    opens = Gap(Span(0.3), "t").opens(times[3:])
    assert np.searchsorted(times, opens).tolist() == list(range(997))


def test_the_first_fold_keeps_a_period_to_train_on():
    timeline = Timeline("t", np.arange(200.0), Gap(Span(50), "t"))
    assert timeline.test_start(0.2) == 160
    assert timeline.fold_starts(5, 160).tolist() == [60, 70, 80, 90, 100]
