"""`--language ko`: what follows it, what does not, and that it reads as Korean."""

import codecs
import os
import re
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import polars as pl
import pytest
from rich.cells import cell_len
from rich.console import Console

import foldwise
from foldwise import export
from foldwise.columns.inputs import LabelInput
from foldwise.keywords import with_keywords
from foldwise.language import speaking
from foldwise.messages import language, say, worded
from foldwise.particles import with_particles
from foldwise.report.drawing.rendering import _filled
from foldwise.terminal.fit_screen import fit_screen
from foldwise.terminal.progress import _Bar

pytestmark = pytest.mark.xdist_group("korean")
ENGLISH = re.compile(r"(?<![\w-])[A-Za-z]{2,},? [a-z]{2,} [a-z]{2,}")


@pytest.fixture(scope="module")
def homes():
    random = np.random.default_rng(0)
    area, kind = random.uniform(20, 150, 200), random.choice(["아파트", "빌라"], 200)
    price = area**2 / 100 + 30 * (kind == "아파트") + random.normal(0, 10, 200)
    return pl.DataFrame({"면적": area, "유형": kind, "가격": price}).with_row_index("번호")


@pytest.fixture(scope="module")
def banded(homes):
    return foldwise.fit(homes, "가격", shapes="bands", language="ko")


@pytest.fixture(scope="module")
def straight(homes):
    return foldwise.fit(homes, "가격", alpha=0.1, language="ko")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            ["가격", "'가격'", "면적(㎡)", unicodedata.normalize("NFD", "가격"), "<b>값</b>"],
            "은으로",
        ),
        (["나이", "유형[빌라]", "log(나이)", "나이 (년)"], "는로"),
        (["연체율", "1", "2.7", "1,008", "SQL", "table", "r"], "은로"),
        (["0", "3", "20", "1,000", "0.10", "100,000,000", "n", "item", "rating", "R²"], "은으로"),
        (["2", "x4", "1,000,000,000,000", "30%", "x", "k", "AUC", "price", "year", "cost"], "는로"),
        (["cat", "type", "YEAR", "価格", "", "…"], "은(는)으로(로)"),
    ],
)
def test_a_particle_follows_the_last_sound(values, expected):
    for value in values:
        chosen = with_particles("'{x}'은(는){x}으로(로)", {"x": value})
        assert chosen.replace("{x}", "").replace("'", "") == expected, value


def test_a_particle_follows_a_number_as_it_is_written():
    assert with_particles("{x:.1f}이(가) {x:.0%}을(를)", {"x": 0.31}) == "{x:.1f}이 {x:.0%}를"


def test_a_page_chooses_particles_and_keeps_the_users_text():
    values = {"a": "값은(는) <값", "b": "나이"}
    assert _filled("<b>%(a)s</b>과(와) %(b)s이나(나)", values) == "<b>값은(는) &lt;값</b>과 나이나"


def test_keywords_are_found_before_a_particle():
    assert with_keywords("'--drop'은 --alpha 0으로") == "'--drop'은 alpha=0으로"


def test_a_result_keeps_its_language_and_no_other_call_has_it(banded, tmp_path):
    assert "교차 검증" in repr(banded) and not ENGLISH.search(repr(banded))
    assert "식별자" in banded.to_dict()["notes"][0]["message"]
    banded.report(page := tmp_path / "report.html")
    assert 'lang="ko"' in page.read_text("utf-8")
    banded.report(page, language="en")
    assert 'lang="en"' in page.read_text("utf-8")
    assert language() == "en"


def test_errors_and_warnings_follow_the_call_or_the_environment(homes, banded, monkeypatch):
    with pytest.raises(foldwise.InputError, match=r"^seed= 값은 0 이상의 정수"):
        foldwise.fit(homes, "가격", seed=-1, language="ko")
    with pytest.raises(foldwise.InputError, match=r"^language= must be en or ko; got 'kr'"):
        foldwise.fit(homes, "가격", language="kr")
    with pytest.warns(export.LeftOutWarning, match="생략") as caught:
        export.to_csv(banded.model, language="ko")
    assert caught[0].filename == __file__
    monkeypatch.setenv("FOLDWISE_LANGUAGE", "ko")
    with pytest.warns(foldwise.DataWarning, match="훈련 데이터에 없던"):
        banded.model.predict([{"면적": 50, "유형": "한옥"}])
    with pytest.raises(foldwise.InputError, match=r"^seed= takes"):
        foldwise.fit(homes, "가격", seed=-1, language="en")
    monkeypatch.setenv("FOLDWISE_LANGUAGE", "kr")
    with pytest.raises(foldwise.InputError, match=r"^FOLDWISE_LANGUAGE must be en or ko"):
        foldwise.fit(homes, "가격")


def test_what_programs_read_is_the_same(homes, banded, tmp_path):
    def written(result, code):
        result.save(folder := tmp_path / code, report=False)
        with speaking(code):
            table = export.to_table(result.model)
            return [
                {path.name: path.read_bytes() for path in folder.iterdir()},
                export.to_sql(result.model, reasons=2, contributions=True),
                result.model.predict_table(homes, reasons=2, contributions=True).to_dicts(),
                table.drop("band").to_dicts(),
            ]

    assert written(banded, "ko") == written(foldwise.fit(homes, "가격", shapes="bands"), "en")


def test_saved_fits_are_compared_in_korean(banded, straight, tmp_path):
    for name, result in {"가": banded, "나": straight}.items():
        result.save(tmp_path / name, report=False)
    found = foldwise.compare(tmp_path / "가", tmp_path / "나", language="ko")
    assert "선형, 2개 열, alpha 0.1 (릿지)" in " ".join(repr(found).split())
    assert "평균제곱오차" in repr(found)
    assert found.to_dict().keys() == {"target", "loss", "a", "b", "validation", "test", "notes"}
    assert found.to_dict()["loss"] == "mean squared error"


@pytest.mark.parametrize(
    ("column", "levels", "expected"),
    [
        ("날짜.weekday", ("Monday", None), ["월요일", "결측"]),
        ("요일", ("Monday", "missing"), ["Monday", "missing"]),
        (
            "날짜.holiday",
            ("Chuseok", "Alternative holiday for Hangul Day"),
            ["추석", "한글날 대체 공휴일"],
        ),
        ("날짜.holiday", ("ordinary day", "Liberation Day"), ["평소", "Liberation Day"]),
    ],
)
def test_the_calendars_levels_are_korean_and_the_users_stay(column, levels, expected):
    entry = LabelInput(column, column, levels, (0.5, 0.5))
    with speaking("ko"):
        assert [worded(entry.level_name(at)) for at in (0, 1)] == expected


def test_the_progress_bar_keeps_its_language_in_another_thread():
    with speaking("ko"):
        bar, expected = _Bar(), worded(say("{step}, pass {number}", step="1", number=1))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(bar.step, "1", 10).result()
    assert bar.bar.tasks[0].description == expected != "1, pass 1"


def test_a_screen_wraps_at_80_cells_and_loses_nothing(straight):
    def shown(width):
        with speaking("ko"), (console := Console(width=width)).capture() as capture:
            console.print(fit_screen(straight))
        return capture.get()

    assert max(map(cell_len, shown(80).splitlines())) <= 80
    assert sorted(shown(80).split()) == sorted(shown(400).split())


def test_tables_for_people(straight, banded, tmp_path):
    lines = export.to_markdown(straight.model, language="ko").split("\n\n")[0].splitlines()
    assert re.match(r"\| 항 +\| +계수 \|", lines[0]) and lines[2].startswith("| 절편")
    assert len({tuple(map(cell_len, line.split("|"))) for line in lines}) == 1
    # A bare tilde would be a space.
    assert r"$ \textasciitilde{} $" in export.to_latex(straight.model, "journal", language="ko")
    export.to_xlsx(banded.model, path := tmp_path / "card.xlsx", language="ko")
    calculator, tables, _ = openpyxl.load_workbook(path)
    assert [cell.value for cell in tables[4]][:2] == ["효과", "구간"]
    assert any(f"'{tables.title}'!" in str(cell.value) for cell in calculator[5])


def test_excel_gets_a_byte_order_mark_only_in_korean(run, straight, tmp_path):
    straight.model.save("model.json")
    for code in ("en", "ko"):
        run("export", "model.json", "--format", "csv", "--out", f"{code}.csv", "--language", code)
    english, korean = ((tmp_path / f"{code}.csv").read_bytes() for code in ("en", "ko"))
    assert english.startswith(b"term,") and korean == codecs.BOM_UTF8 + english


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("fit t.csv --target y --task poisson", "2번째 줄"),
        ("show 없음", "그런 파일이나 폴더가 없습니다"),
        ("show t.json", "(내용이 중간에 끊김)"),
        ("fit t.csv --targt y", "--targt 옵션은 없습니다. 혹시"),
        ("fit t.csv --seed x", "--seed 값은 정수여야"),
        ("fit t.csv --power x", "--power 값은 숫자여야"),
        ("export a --format pdf", "받은 값: 'pdf'."),
        ("export a", "'--format' 값이 필요합니다."),
        ("show a b", "인수가 너무 많습니다: b."),
        ("fitt", "'fitt' 명령은 없습니다."),
    ],
)
def test_errors_of_the_command(run, tmp_path, words, expected):
    (tmp_path / "t.csv").write_text("x,y\n1,a\n2,b\n3,c\n")
    (tmp_path / "t.json").write_text('{"format": ')
    done = run(*words.split(), "--language=ko")
    assert done.returncode == 2
    assert expected in done.stderr and not ENGLISH.search(done.stderr)


def test_a_language_that_there_is_not(run):
    done = run("lab", "--language", "fr")
    assert (done.returncode, done.stderr) == (
        2,
        "foldwise: --language must be en or ko; got 'fr'.\n",
    )


def test_the_help_is_whole_and_korean():
    code = "from foldwise.cli.app import main; main()"
    given = os.environ | {"COLUMNS": "80", "PYTHONUTF8": "1"}
    command = [sys.executable, "-c", code, "fit", "--help", "--language", "ko"]
    shown = subprocess.check_output(command, env=given, encoding="utf-8")
    assert "예측할 열입니다." in shown and "…" not in shown
    assert not ENGLISH.search(re.sub("foldwise .*", "", shown))


def test_the_screen_names_the_method_and_what_to_read_next(homes, banded):
    with speaking("en"):
        console = Console(width=200)
        with console.capture() as capture:
            console.print(fit_screen(banded))
    assert "Solved by penalised least squares" in capture.get()
    assert "lists every band" in capture.get() and "--shapes none" not in capture.get()
    assert foldwise.fit(homes, formula="가격 ~ 면적").solver.method == "exact least squares"
