"""Free text, read as words."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import foldwise
from foldwise.columns.words import is_free_text, tokens, weighted_words
from foldwise.export import to_onnx, to_sql

FILLER = ["the", "box", "came", "today", "with", "a", "note", "for", "my", "aunt", "and", "it"]
KOREAN = ["배송이", "어제", "도착한", "상품은", "가격도", "포장을", "그냥", "친구가", "색상은"]


def comments(rows, good=("superb",), bad=("awful",), filler=FILLER, seed=0):
    rng = np.random.default_rng(seed)
    mood, x = rng.choice([-1.0, 1.0], rows), rng.normal(size=rows)
    telling = np.where(mood > 0, rng.choice(good, rows), rng.choice(bad, rows))
    texts = [" ".join(rng.permutation([*rng.choice(filler, 5), word])) for word in telling]
    y = mood + 0.5 * x + 0.3 * rng.normal(size=rows)
    return pl.DataFrame({"comment": texts, "x": x, "y": y}), mood


@pytest.fixture(scope="module")
def result():
    data = comments(400)[0]
    texts = data["comment"].to_list()
    texts[:3] = [f"{text} zebedee" for text in texts[:3]]
    texts[3] = None
    return foldwise.fit(data.with_columns(comment=pl.Series(texts)), "y")


def test_words_pairs_and_pieces():
    found = tokens(pl.Series(["Not GOOD!", None, "만족해요", "好吃"])).rows()
    assert set(found) == {
        *((0, word) for word in ["not", "good", "not good", "good-"]),
        *((2, word) for word in ["만족해요", "만-", "만족", "족해", "해요"]),
        *((3, word) for word in ["好", "吃", "好吃"]),
    }


def test_weights_are_tf_idf():
    x = weighted_words(pl.Series(["a b a", "c", None]), ["a", "b"], [1.0, 2.0]).toarray()
    first = np.array([1 + np.log(2), 2])
    assert x == approx(np.array([first / np.linalg.norm(first), [0, 0], [0, 0]]))


def test_only_free_text_is_detected():
    texts = comments(200)[0]["comment"]
    assert is_free_text(texts, 200, 200)
    assert not is_free_text(texts, 200, 5000)  # each is repeated, as a label is
    for form in [
        "AB-{0:05x}-ff-{0}",
        "user{0}@example.org",
        "Shop {0}",
        "id {0:x}a {0:x}b k{0}",
    ]:
        assert not is_free_text(pl.Series([form.format(k) for k in range(200)]), 200, 200)


def test_a_text_predicts_and_is_saved(result, tmp_path):
    new, mood = comments(100, seed=1)
    result.model.save(tmp_path / "model.json")
    found = foldwise.load(tmp_path / "model.json").predict(new)
    assert np.std(found - mood - 0.5 * new["x"].to_numpy()) < 0.25
    assert "zebedee" not in (tmp_path / "model.json").read_text(encoding="utf-8")
    assert {effect["name"] for effect in result.to_dict()["effects"]} == {"comment", "x"}


def test_the_words_are_named(result):
    rows = [{"comment": "the awful box came with a note", "x": 0.0}]
    table = pl.DataFrame(result.model.predict_table(rows, reasons=1, contributions=True))
    assert table["reason[1]"][0].startswith("comment: awful")
    assert "higher with 'superb'" in " ".join(str(result).split())
    assert pl.DataFrame(result.model.effect("comment"))["comment"][0].startswith("supe")


def test_other_words_are_drift(result):
    new = comments(300, bad=["superb"], seed=2)[0]
    sizes = dict(pl.DataFrame(result.model.drift(new)).select("column", "size").rows())
    assert (sizes["comment"], sizes["x"]) == ("large", "small")


@pytest.mark.parametrize("export", [to_sql, to_onnx])
def test_exports_refuse(result, export):
    with pytest.raises(foldwise.InputError, match="'comment' as words"):
        export(result.model)


def test_the_weights_solve_a_ridge_regression():
    data = comments(150)[0]
    model = foldwise.fit(data, formula="y ~ x + words(comment)", alpha=0, no_report=True).model
    text, errors = model.inputs[-1], data["y"].to_numpy() - model.predict(data)
    pull = weighted_words(data["comment"], text.words, text.rarities).T @ errors
    weights = np.array(text.weights[0])
    assert pull == approx(weights * (pull @ weights) / (weights @ weights), abs=0.02)
    assert errors @ data["x"].to_numpy() == approx(0, abs=0.01)


def test_korean_classes_from_a_text_alone(tmp_path):
    good, bad = ["만족해요", "만족입니다", "만족함"], ["불량이라서", "불량입니다", "불량"]
    data, mood = comments(300, good, bad, KOREAN)
    grade = np.where(mood < 0, "low", np.where(data["comment"].str.contains("가격"), "top", "mid"))
    result = foldwise.fit(data.select("comment", grade=pl.Series(grade)), "grade")
    assert list(result.model.predict({"comment": ["어제 상품은 그냥 불량이네요"]})) == ["low"]
    result.report(tmp_path / "report.html")
    assert "불량" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_text_beside_a_long_label():
    data, shop = comments(600)[0], np.arange(600) % 130
    effect = np.random.default_rng(3).normal(size=130)[shop]
    data = data.with_columns(shop=pl.Series([f"s{k}" for k in shop]), y=data["y"] + effect)
    model = foldwise.fit(data, "y", no_report=True).model
    assert np.std(model.predict(data) - data["y"].to_numpy()) < 0.4


def test_words_that_always_come_together_count_for_all_that_they_tell():
    rng = np.random.default_rng(0)
    mood, x = rng.choice(3, 500), rng.normal(size=500)
    phrases = [
        "배송 느림 별로 정말 실망",
        "그냥 보통 입니다 그럭 저럭",
        "배송 빠름 좋아요 정말 만족",
    ]
    texts = [f"{phrases[at]} 메모{rng.integers(200)}" for at in mood]
    table = {"x": x, "comment": texts, "y": 3 * mood + x + rng.normal(size=500)}
    found = foldwise.fit(table, "y", text="comment", max_effects=1, no_report=True).to_dict()
    assert [own["name"] for own in found["effects"]] == ["comment"]
