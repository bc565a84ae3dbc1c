"""Sentences that are read off the plotted values, so that the two cannot disagree."""

import numpy as np

from foldwise.columns.inputs import LabelInput, NumberInput
from foldwise.messages import say, sentences
from foldwise.numerics.arrays import Array
from foldwise.report.sections.averages import Averages
from foldwise.views.forms import common_levels
from foldwise.views.pair_cells import written

_TAIL = 0.05  # of the rows at each end, which a sentence does not speak for


def read_off(average: Averages, position: int) -> str:
    """Where a column's average prediction is highest and lowest; for the classes that move most."""
    entry = average.model.inputs[position]
    if isinstance(entry, LabelInput):
        x = common_levels(entry)
        places = [f"'{entry.level_name(level)}'" for level in x]
    else:
        assert isinstance(entry, NumberInput)
        x = _inner(average, position)
        places = [written(entry, value, np.ptp(x) / 2) for value in x]
    if len(x) < 2:
        return ""
    lines = sorted(average.predictions({position: x}).items(), key=lambda line: -np.ptp(line[1]))
    return sentences(
        *(
            say(
                "Among the usual values of '{name}', the average {outcome} is highest at {there} "
                "({high}) and lowest at {here} ({low}).",
                outcome=average.outcome(name),
                name=entry.name,
                low=average.show(y.min()),
                here=places[y.argmin()],
                high=average.show(y.max()),
                there=places[y.argmax()],
            )
            for name, y in lines[:2]
            if average.show(y.min()) != average.show(y.max())
        )
    )


def _inner(average: Averages, position: int) -> Array:
    """Values that real rows have, without the tails unless little else varies."""
    values, drawn = average.values(position), average.ruler(position).x
    values = values[~np.isnan(values)].clip(drawn[0], drawn[-1])
    if not len(values):
        return values
    x = np.unique(np.quantile(values, np.linspace(_TAIL, 1 - _TAIL, 19), method="nearest"))
    return x if len(x) > 1 else np.unique([values.min(), values.max()])
