"""Tables for the pages' tests, and a reader of what a page says."""

import html
import re

import numpy as np
import polars as pl

MARKUP = "</script></title><img id=planted>\"'&amp;{{7*7}}"


def noisy(rows, columns=3, classes=0, seed=0):
    """y depends on x0 most, then on x1, and on nothing else."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    y = 2 * x[:, 0] - x[:, 1] + random.normal(size=rows)
    if classes:
        y = [f"class {rank * classes // rows}" for rank in y.argsort().argsort()]
    return pl.DataFrame(x, [f"x{i}" for i in range(columns)]).with_columns(pl.Series("y", y))


def words(page):
    body = re.sub(r"<(style|script)>.*?</\1>|<wbr>|</?kbd>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def first_page(page):
    return words(page[page.index('<div id="summary"') : page.index("<nav>")])


def code_blocks(page):
    return [html.unescape(block) for block in re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL)]
