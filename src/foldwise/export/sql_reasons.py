"""The columns of `predict --reasons`: two steps for each, which take out the strongest effect.

So the query grows with reasons × effects, where ranking every effect would compare all pairs.
"""

from collections.abc import Sequence

from foldwise.errors import InputError
from foldwise.export.sql_steps import Query
from foldwise.export.sql_syntax import Node, case, integer, string
from foldwise.model.review.reasons import ROUNDING, Reasons
from foldwise.model.schema import ModelData

_MOST_RANKED = 20  # MySQL nests no more than 63 subqueries


def reason_columns(
    query: Query, model: ModelData, reasons: Reasons, parts: Sequence[Node], z: Sequence[Node]
) -> dict[str, Node]:
    """`parts` has each margin's contribution, for each effect in `reasons.averages`."""
    ranked = min(reasons.count, len(reasons.averages))
    if ranked > _MOST_RANKED:
        raise InputError.saying(
            "SQL gives at most {most} reasons. Ask for fewer, or for --contributions.",
            most=_MOST_RANKED,
        )

    def strength(size: Node) -> Node:
        if not reasons.sign:
            return query.call("abs", size)
        return size if reasons.sign > 0 else query.operate(0.0, "-", size)

    sizes = _sizes(query, model, reasons, parts, z) if ranked else []
    found = query.held["ranked"] = {}
    for rank in range(1, ranked + 1):
        top, *sizes = query.step(
            "top", [query.call("greatest", 0.0, *map(strength, sizes)), *sizes]
        )
        # The first that matches wins a tie.
        none, strengths = (query.total([0.0]), query.nothing()), list(map(strength, sizes))
        which = case([none, *((own, integer(i)) for i, own in enumerate(strengths))], of=top)
        found[f"reason_size[{rank}]"] = case([none, *zip(strengths, sizes, strict=True)], of=top)
        which, *sizes = query.step("best", [which, *(sizes if rank < ranked else [])])
        names = [(integer(i), string(name)) for i, name in enumerate(reasons.averages)]
        found[f"reason[{rank}]"] = case(names, of=which)
        sizes = [case([(integer(i), none[0])], size, of=which) for i, size in enumerate(sizes)]
    del query.held["ranked"]
    # With more reasons than effects, the rest are empty. A bare NULL would have no type.
    never = query.operate(1.0, "<", 0.0)
    empty = {"reason": case([(never, string(""))]), "reason_size": case([(never, query.total([]))])}
    return {
        f"{title}[{rank}]": found.get(f"{title}[{rank}]", nothing)
        for rank in range(1, reasons.count + 1)
        for title, nothing in empty.items()
    }


def _sizes(
    query: Query, model: ModelData, reasons: Reasons, parts: Sequence[Node], z: Sequence[Node]
) -> list[Node]:
    averages = [float(mean) for own in reasons.averages.values() for mean in own.ravel()]
    moves = []
    for part, average in zip(parts, averages, strict=True):
        move = query.operate(part, "-", average)
        is_rounding = query.operate(query.call("abs", move), "<=", ROUNDING * abs(average))
        moves.append(query.where(is_rounding, 0.0, move))
    if (margins := model.margins) == 1:
        return query.step("size", moves)
    explained = integer(reasons.explained or 0)
    if reasons.explained is None:
        explained = case([(x, integer(i)) for i, x in enumerate(z)], of=query.call("greatest", *z))
    explained, *moves = query.step("move", [explained, *moves])
    own, other = query.total([1.0]), query.total([-1 / margins])
    contrast = [case([(integer(i + 1), own)], other, of=explained) for i in range(margins)]
    terms = [query.operate(move, "*", contrast[i % margins]) for i, move in enumerate(moves)]
    return query.step(
        "size", [query.total(terms[i : i + margins]) for i in range(0, len(terms), margins)]
    )
