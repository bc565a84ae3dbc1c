import random

import numpy as np
import polars as pl
import pytest

from foldwise import InputError
from foldwise.columns.atoms import Atom
from foldwise.columns.derived.computing import derive
from foldwise.columns.derived.monotony import direction_in
from foldwise.design.formula import parse_formula

COLUMNS = ["y", "a", "b", "site", "day", "floor area", "0.5", "abs(b)"]


def derived(term):
    [found] = parse_formula(f"y ~ {term}", COLUMNS).derived
    return found


@pytest.mark.parametrize(
    ("term", "name"),
    [
        ("I(a/b**2)", "I(a / b^2)"),
        ("I(((a))-(b-1.50))", "I(a - (b - 1.5))"),
        ("I(-a^2 + (-2)^b + a^-.5)", "I(-a^2 + (-2)^b + a^(-0.5))"),
        ("np.log(I(`floor area`+1e-3))", "log(`floor area` + 0.001)"),
        ("I(!a>1&site=='w'|b<=-2)", 'I(!(a > 1) & site == "w" | b <= -2)'),
        ("cut(a, breaks=c(-Inf,0,2.5))", "cut(a, c(-Inf, 0, 2.5))"),
        ("I(a * 0.5)", "I(a * 0.5)"),
        ("abs(b)", "`abs(b)`"),
    ],
)
def test_a_derived_column_is_named_as_written(term, name):
    assert derived(term).name == name


def test_transforms_and_whole_powers_need_no_derived_column():
    formula = parse_formula("y ~ I(sqrt(log(a))^2) + log(0.5) + poly(b, 1, raw=TRUE)", COLUMNS)
    assert formula.terms == (
        (Atom("a", ("log", "sqrt"), 2),),
        (Atom("0.5", ("log",)),),
        (Atom("b"),),
    )
    assert not formula.derived


def test_a_bar_inside_brackets_is_or():
    formula = parse_formula("y ~ I(a > 1 | b > 1) | site + day", COLUMNS)
    assert (formula.derived[0].name, formula.absorbed) == ("I(a > 1 | b > 1)", ("site", "day"))


@pytest.mark.parametrize(
    ("right", "is_straight"),
    [(". + ns(a, 4)", False), ("a + ns(a, 4)", True), (". + ns(log(a), 4)", True)],
)
def test_a_dot_leaves_the_straight_line_to_the_spline(right, is_straight):
    assert ((Atom("a"),) in parse_formula(f"y ~ {right}", COLUMNS).terms) == is_straight


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("I(1 + 2)", "uses no column"),
        ("I(0 < a < 1)", "Join two comparisons"),
        ("I(a = 1)", "write =="),
        ("I(a + 'x')", "only be compared"),
        ("I(a * 1e999)", "finite"),
        ("pmin(a)", "2 or more"),
        ("month(day + 1)", "column of dates"),
        ("cut(a, 3)", "rising breaks"),
        ("cut(a, c(1, 3, 2))", "rising breaks"),
        ("cut(a, c(Inf, 1, 2))", "must rise"),
        ("log(cut(a, c(1, 2, 3)))", "gives labels"),
        ("poly(a, 2, raw=FALSE)", "raw=TRUE"),
        ("ns(a, knots=c(1, 1))", "different"),
        ("I(" + "-" * 5000 + "a)", "at most 200"),
        ("I(" + "a^" * 5000 + "a)", "at most 200"),
        ("I(" + "a-" * 30 + "a)", "nest at most"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_refused(term, words):
    with pytest.raises(InputError, match=words):
        derived(term)


@pytest.mark.parametrize(
    ("term", "way"),
    [
        ("log(a + b)", 1),
        ("I(b - 2 * pmin(a, 3))", -1),
        ("I(a / -2 < b)", 1),
        ("I(0.5^a)", -1),
        ("I((a - 1)^3)", 1),
        ("I(b + 1)", 0),
        *((term, None) for term in ["abs(a)", "I(1 / a)", "I(a * b)", "I((a - 1)^2)"]),
        *((term, None) for term in ["I(a - log(a))", "I(a == 1)", "month(a)"]),
    ],
)
def test_a_direction_is_given_only_where_it_is_certain(term, way):
    assert direction_in(derived(term).expression, "a") == way


def test_the_calendar_is_that_of_polars():
    hours = np.random.default_rng(0).integers(-3_500_000, 3_500_000, 50_000)
    micro = pl.Series(np.r_[hours * 3_600_000_000, np.abs(hours) // 5 * 3_600_000_000 - 1])
    days, moments = pl.Series(micro.to_numpy() / 86_400e6), micro.cast(pl.Datetime("us"))
    for part in ["year", "month", "weekday", "hour"]:
        found = derive(derived(f"{part}(day)"), {"day": days}, str).to_numpy()
        right = getattr(moments.dt, part)().to_numpy()
        near = (np.abs(days.to_numpy()) < 32_768) | (part != "hour")
        assert (found == right)[near].all()
        assert (found == right)[: len(hours)].all()


def random_expression(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(["a", "b", "`floor area`", "2", "-1.5", "TRUE"])
    x, z = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
    sign = rng.choice(["+", "-", "*", "/", "^", "<", "==", "&", "|"])
    return rng.choice(
        [f"{x} {sign} {z}", f"({x}) {sign} ({z})", f"-{x}", f"!{x}", f"exp({x})", f"pmin({x}, {z})"]
    )


def test_any_text_is_a_formula_or_an_input_error():
    rng, parsed = random.Random(0), 0
    noise = [*"()+-*/^,|&!<>=~:.`'\"\\\0\n٣é", "c(", "cut(", "ns(", "s(", "C(", "poly(", "offset("]
    noise += ["knots=", "raw=", "Inf", "1e", "9" * 400, "year(", "'w'", "log(", ""]
    frames = ["y ~ I({})", "log({}) ~ .", "y ~ ns({}, knots=c(1, 2))", "y ~ s({}) + offset(a)"]
    frames += ["y ~ C(cut({}, c(0, 1, Inf)), ref='x'):b | site", "y ~ poly({}, 2, raw=TRUE)"]
    for _ in range(4000):
        text = rng.choice(frames).format(random_expression(rng, 3))
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(noise) + text[at + rng.randrange(3) :]
        try:
            formula = parse_formula(text, COLUMNS[:6])
        except InputError:
            continue
        parsed += 1
        for own in formula.derived:  # a name says all that its column does
            [again] = parse_formula(f"y ~ C({own.name})", COLUMNS[:6]).derived
            assert again == own
    assert 500 < parsed < 3500
