import gzip
import io
import sys
import unicodedata

import pytest
from reading_support import load, refusal, save

from foldwise.limits import MAX_COLUMNS, MAX_FIELD_BYTES
from foldwise.reading import open_table

HEADER, BODY = "area,town,price\n", "10,Ayr,1.5\n20,Ely,2.25\n35,Ayr,4\n"
CLEAN = HEADER + BODY
EXPECTED = {"area": [10, 20, 35], "town": ["Ayr", "Ely", "Ayr"], "price": [1.5, 2.25, 4]}
INDEXED = "".join(f"{row},{line}" for row, line in enumerate(BODY.splitlines(True)))
FORMS = {
    "semicolons": (CLEAN.replace(",", ";").replace(".", ","), ""),
    "tabs": (CLEAN.replace(",", "\t"), ""),
    "bars": (CLEAN.replace(",", "|"), ""),
    "sep line": ("sep=:\r\n" + CLEAN.replace(",", ":"), "sep=:"),
    "crlf": (CLEAN.replace("\n", "\r\n"), ""),
    "cr": (CLEAN.replace("\n", "\r"), ""),
    "mixed line ends": (CLEAN.replace("5\n", "5\r", 1).replace("4\n", "4\r\n"), ""),
    "no last line end": (CLEAN.rstrip(), ""),
    "title": ("Sales,,\n,,\n" + CLEAN, "Sales"),
    "bare title": ("Sales, by town\n\n" + CLEAN, "Sales"),
    "export details": ("Exported,2024-01-05\nRows,3\n\n" + CLEAN, "2 rows above"),
    "comments": ("# one\n# two\n# three\n# four\n" + CLEAN, "comments"),
    "group names": ("Home,,Money\n" + CLEAN, "Home"),
    "empty rows": (CLEAN.replace("\n20", "\n\n,,\n  \n20") + ",,\n\n", "4 empty rows"),
    "empty columns": ("".join(f",{line},\n" for line in CLEAN.split()), "2 empty columns"),
    "separator after data": (HEADER + BODY.replace("\n", ",\n"), ""),
    "separator after header": (HEADER.replace("\n", ",\n") + BODY, ""),
    "units": (HEADER + "m²,,(USD)\n" + BODY, "units on line 2"),
    "no units": (HEADER + "-,,-\n" + BODY, "units on line 2"),
    "total": (CLEAN + "65,Total,7.75\n", "'Total' row on line 5"),
    "total among numbers": (CLEAN + "합 계,,7.75\n", "line 5"),
    "total and mean": (CLEAN + "65,Sum,7.75\n21.67,Average,2.58\n", "Average"),
    "spaces": (CLEAN.replace(",", " , "), ""),
    "space before quotes": (CLEAN.replace("Ayr", ' "Ayr"'), ""),
    "saved index": ("," + HEADER + INDEXED, "index"),
    "index saved twice": ("Unnamed: 0," + HEADER + INDEXED, "index"),
    "bom": ("\ufeff" + CLEAN, ""),
    "gzip": (gzip.compress(CLEAN.encode()), ""),
}


@pytest.mark.parametrize("memory_limit", [None, 1000])
@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_is_the_clean_table(tmp_path, form, memory_limit):
    content, note = FORMS[form]
    found = load(save(tmp_path, content), memory_limit=memory_limit)
    assert found.columns == EXPECTED
    assert note in found.notes


KOREAN, WESTERN = "지역,가격\n강남,1\n마포,2\n", "région,prix\nGenève,1\nZürich,2\n"


@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [
        (KOREAN, "cp949", "CP949"),
        (KOREAN, "utf-16", "UTF-16"),
        (WESTERN, "utf-16", "UTF-16"),
        (WESTERN, "cp1252", "Windows-1252"),
        ("Temp (°C),Dose µg\n21,1\n22,2\n", "cp1252", "Windows-1252"),
        ("price,y\n1200원,1\n900원,2\n", "cp949", "CP949"),
        ("상호,가격\n더샾,1\n똠양꿍,2\n", "cp949", "CP949"),
    ],
)
def test_encodings(tmp_path, text, encoding, named):
    found = load(save(tmp_path, text.encode(encoding)))
    assert found.columns == load(save(tmp_path, text)).columns
    assert named in found.notes
    assert named in found.description


def test_an_encoding_that_shows_late_or_is_named(tmp_path):
    late = "town,y\n" + "Paris-la-Defense,1\n" * 70_000 + "Orléans,2\n"
    assert load(save(tmp_path, late.encode("cp1252"))).columns["town"][-1] == "Orléans"
    path = save(tmp_path, "город,y\nТверь,1\n".encode("cp1251"))
    assert load(path, encoding="cp1251").columns["город"] == ["Тверь"]
    assert "--encoding" in refusal(path, encoding="utf-8")
    assert "--encoding" in refusal(save(tmp_path, CLEAN.encode("utf-16-le")))


@pytest.mark.parametrize("name", ["°C", "£5", "12€ café"])
def test_utf8_with_few_symbols_stays_utf8(tmp_path, name):
    assert list(load(save(tmp_path, f"x,{name}\n1,2\n")).columns) == ["x", name]


def test_decomposed_text_is_composed(tmp_path):
    found = load(save(tmp_path, unicodedata.normalize("NFD", KOREAN)))
    assert found.columns["지역"] == ["강남", "마포"]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert load("-").columns == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,1\n2,2\n3,3\n",
        "x,y\n1,1\n2,2\n,3\n",
        "x,y\nShell,1\nBP,2\nTotal,9\n",
        "x,y\nTotal,1\nPartial,2\nTotal,3\n",
        "x,y\na,\nb,c\nd,e\n",
        "x,y\nNA,NA\n1,2\n3,4\n",
        "x,y\nm,\nf,2\nm,4\n",
        "x\n1\n2\n3\n",
        ",y\na,b\nc,d\ne,f\n",
        "x,y\na|b,1\nc|d,2\ne|f,3\n",
    ],
)
def test_small_tables_keep_every_row(tmp_path, text):
    assert load(save(tmp_path, text)).places == ["line 2", "line 3", "line 4"]


def test_a_total_without_a_label(tmp_path):
    rows = "".join(f"a,{n},{n * n}\n" for n in range(10))
    assert load(save(tmp_path, f"k,x,y\n{rows},45,285\n")).columns["x"] == list(range(10))


def test_an_empty_line_in_one_column_is_a_missing_cell(tmp_path):
    assert load(save(tmp_path, 'x\n\n1\n\n3\n""\n\n')).columns == {"x": [None, 1, None, 3, None]}


def test_repeated_and_absent_names(tmp_path):
    found = load(save(tmp_path, "a,a,a_2,,*,^a$,e\n1,2,3,4,5,6,\n"))
    assert list(found.columns) == ["a", "a_3", "a_2", "column_4", "*", "^a$", "e"]
    assert list(found.columns.values()) == [[1], [2], [3], [4], [5], [6], [None]]
    assert found.kinds["e"] == "number"


def test_a_header_of_numbers_must_be_unmistakable(tmp_path):
    assert list(load(save(tmp_path, "GDP\nland,2019,2020\na,1,2\n")).columns)[1] == "2019"
    assert list(load(save(tmp_path, "0,1\n1.5,2\n2.5,3\n")).columns) == ["0", "1"]
    path = save(tmp_path, BODY)
    assert "--header-row 1" in refusal(path)
    assert list(load(path, header_row=1).columns) == ["10", "Ayr", "1.5"]


def test_options_settle_the_layout(tmp_path):
    path = save(tmp_path, "one two\n" * 300 + "x y\n1 2\n")
    assert load(path, header_row=301, separator=" ").columns == {"x": [1], "y": [2]}


@pytest.mark.parametrize("memory_limit", [None, 1000])
@pytest.mark.parametrize("row", ["1,a", "1,a,2,3", "1,a,2,", "1", '1,"a,2', '1,a,"2'])
def test_a_ragged_row_is_named(tmp_path, row, memory_limit):
    text = CLEAN + '5,"two\nlines",\n\n' + row + "\n" + BODY
    assert "line 8" in refusal(save(tmp_path, text), memory_limit=memory_limit)


def test_quotes_inside_cells(tmp_path):
    found = load(save(tmp_path, 'x,y\n5" nail,1\n"a,\n""b""",2\n6" nail,3\n'))
    assert found.columns["x"] == ['5" nail', 'a,\n"b"', '6" nail']
    assert found.places == ["line 2", "line 3", "line 5"]


def test_verbatim_cells(tmp_path):
    path = save(tmp_path, "id,zip,x\n12345678901234567891,007,1.50\n\n2,010,2e0\n")
    with open_table(path) as raw:
        (frame,) = raw.verbatim(["x", "id", "zip"])
    assert frame.rows() == [("1.50", "12345678901234567891", "007"), ("2e0", "2", "010")]


def test_limits(tmp_path):
    assert "limit" in refusal(save(tmp_path, ",".join(["c"] * (MAX_COLUMNS + 2))))
    field = "a" * (MAX_FIELD_BYTES + 1)
    assert "line 2" in refusal(save(tmp_path, f"x,y\n{field},1\n"))
    assert "line 302" in refusal(save(tmp_path, "x,y\n" + "a,1\n" * 300 + f"{field},1\n"))
    assert "limit" in refusal(save(tmp_path, gzip.compress(b"0,0\n" * 2_000_000) * 100))


def test_what_is_no_table(tmp_path):
    assert "empty" in refusal(save(tmp_path, "\n\n"))
    assert "no file" in refusal(tmp_path / "absent.csv")
    assert "damaged" in refusal(save(tmp_path, gzip.compress(CLEAN.encode())[:-9]))
    assert load(save(tmp_path, HEADER)).columns == {"area": [], "town": [], "price": []}
