"""The words of a text that matter most, each way."""

import numpy as np

from foldwise.formatting import number, percent
from foldwise.messages import say, sentences
from foldwise.report.drawing.elements import Entry, TableCard, bars
from foldwise.report.sections.averages import Averages
from foldwise.views.target_words import as_ratio

_MOST_WORDS = 10  # each way


def word_card(average: Averages, position: int) -> TableCard:
    text, model = average.parts.evaluator.texts[position], average.model
    effects, shares = text.word_effects[:, text.margin], text.shares
    named = [*text.strongest(1, _MOST_WORDS), *text.strongest(-1, _MOST_WORDS)]
    named.sort(key=lambda at: -effects[at])
    multiplies = model.family.multiplies
    rows: list[list[Entry]] = [
        [
            text.entry.words[at],
            bar,
            f"× {as_ratio(effects[at])}" if multiplies else number(effects[at], 3),
            percent(shares[at]),
        ]
        for at, bar in zip(named, bars(np.array(effects[named])), strict=True)
    ]
    classes = model.target.classes
    caption = sentences(
        say(
            "The words that matter most each way, and what one of them does to a text of usual "
            "length. The model knows {count:,} words, pairs and pieces of words. A piece that ends "
            "in - stands for every word that begins so.",
            count=len(shares),
        ),
        say(
            "This is for '{label}' against '{first}'.",
            label=classes[text.margin + 1],
            first=classes[0],
        )
        if classes[2:]
        else "",
    )
    header = [say("Word"), "", average.words.scale, say("Share of rows")]
    return TableCard(text.entry.name, header, rows, caption, "half")
