import numpy as np
import pytest
from samples import fit_once, notes


def subject_notes(name, values):
    rng = np.random.default_rng(0)
    table = {name: values, "x": rng.normal(size=len(values)), "y": rng.normal(size=len(values))}
    return notes(fit_once(table), "repeated_subject")


@pytest.mark.parametrize(
    "name",
    ["customer_id", "PatientID", "userid", "subject", "member no", "고객번호", "고객ID", "사번"],
)
def test_codes_of_subjects(name):
    assert subject_notes(name, np.arange(200) % 20)


@pytest.mark.parametrize(
    "name",
    [
        *["고객센터문의횟수", "고객등급", "회원가입기간", "환자수", "신규고객", "우편번호"],
        *["calls_per_customer", "n_user", "confirm", "health_index", "customer_tier", "id_type"],
    ],
)
def test_numbers_that_describe_subjects(name):
    assert not subject_notes(name, np.arange(200) % 20)


def test_a_household_may_be_its_size():
    assert not subject_notes("household", 1 + np.random.default_rng(0).poisson(1.5, 300))


@pytest.mark.parametrize(
    ("name", "levels", "rows_each", "is_subject"),
    [
        ("who", 100, 25, True),
        ("username", 12, 100, True),
        ("고객명", 12, 100, True),
        ("colour", 40, 100, False),
        ("고객등급", 10, 30, False),
        ("product_category", 40, 10, False),
    ],
)
def test_labels(name, levels, rows_each, is_subject):
    assert bool(subject_notes(name, [f"u{i}" for i in range(levels)] * rows_each)) == is_subject


def test_the_advice_can_be_pasted_into_a_shell():
    [note] = subject_notes("member no", np.arange(200) % 20)
    assert note.message.endswith("--group 'member no'.")
