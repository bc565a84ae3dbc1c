"""The lab's parts, each with the example that suits it, and the page that holds them."""

import base64
import hashlib
from collections.abc import Sequence
from importlib import resources
from typing import Any

from foldwise.errors import InputError
from foldwise.lab import examples
from foldwise.lab.contours import descent_part, starts_part
from foldwise.lab.cross_entropy import loss_part, valleys_part
from foldwise.lab.hypothesis import hypothesis_part
from foldwise.lab.matrix import matrix_part
from foldwise.lab.neuron import neuron_part
from foldwise.lab.overfitting import overfitting_part
from foldwise.lab.own import read_example
from foldwise.reading import ReadOptions
from foldwise.report.drawing.rendering import render


def lab_html(
    data: Any = None,
    target: str | None = None,
    features: str | Sequence[str] | None = None,
    reading: ReadOptions | None = None,
) -> str:
    """The page. Parts that the user's columns do not suit keep their built-in examples."""
    own = None
    if data is not None and target is not None and features is not None:
        own = read_example(data, target, features, reading or ReadOptions())
    elif data is not None:
        raise InputError.saying(
            "Name the columns for the lab, as in --target price --features area."
        )
    elif target is not None or features is not None:
        raise InputError.saying(
            "--target and --features name columns of a table. Give its file too."
        )

    numeric = own if own and not own.classes else None
    line = numeric.first(1) if numeric else None
    several = numeric if numeric and len(numeric.features) > 1 else examples.exam_scores()
    classes = own.first(2) if own and own.classes else examples.passes()
    script = resources.files("foldwise.lab").joinpath("templates", "lab.js").read_text("utf-8")
    return render(
        "lab/lab.html",
        own=own is not None,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        hypothesis=hypothesis_part(line),
        descent=descent_part(line or examples.seedlings()),
        starts=starts_part(line or examples.seedlings()),
        loss=loss_part(classes),
        valleys=valleys_part(),
        overfitting=overfitting_part(line),
        matrix=matrix_part(several),
        neuron=neuron_part(classes),
    )
