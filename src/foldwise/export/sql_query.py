"""A model as one SELECT: a subquery for each step of its arithmetic."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, count, islice

from sqlglot import exp

from foldwise.errors import InputError
from foldwise.export.arithmetic import NO_EXPOSURE, Arithmetic
from foldwise.export.sql_bands import BandCases
from foldwise.export.sql_dialects import Dialect, find_dialect
from foldwise.export.sql_reasons import reason_columns
from foldwise.export.sql_steps import SOURCE, Query
from foldwise.export.sql_syntax import Node, integer, name
from foldwise.model.bands import base_value, lookups
from foldwise.model.evaluator import Evaluator, offset_name
from foldwise.model.points import Scorecard, scorecard
from foldwise.model.prediction import contribution_names, input_name, output_names
from foldwise.model.review.reasons import Reasons
from foldwise.model.schema import ModelData
from foldwise.notes import listed

_LONGEST_INDENTED = 1_000_000  # bytes; nobody reads more, and indents would double it
_TABLE_PART = r'"(?:[^"]|"")+"|[^."]+'


def write_query(
    model: ModelData,
    dialect_name: str,
    table: str,
    keep: Sequence[str],
    contributions: bool = False,
    reasons: int | None = None,
    toward: str | None = None,
    points: str | None = None,
) -> str:
    dialect = find_dialect(dialect_name)
    if isinstance(keep, str):
        keep = [column.strip() for column in keep.split(",") if column.strip()]
    keep = list(dict.fromkeys(keep))
    query = Query(dialect, _table(table), keep)
    wants_reasons = reasons is not None or toward is not None
    ranking = Reasons(Evaluator(model), reasons, toward) if wants_reasons else None
    card = None if points is None else scorecard(model, points)
    outputs = _outputs(model, query, contributions, ranking, card)
    names = _allowed_names([*(input_name(column, outputs) for column in keep), *outputs], dialect)
    select = query.finish(list(outputs.values()), [name(text) for text in names])
    sql = _within_limit(select, dialect)
    if model.shapes and not model.is_banded and dialect.advice_for_shapes:
        sql += f"/* {dialect.advice_for_shapes} */\n"
    return _without_variables(sql, select) if dialect.expands_variables else sql


def _outputs(
    model: ModelData,
    query: Query,
    contributions: bool,
    reasons: Reasons | None,
    card: Scorecard | None,
) -> dict[str, Node]:
    """The columns of `predict`, in its order."""
    arithmetic = Arithmetic(model, query)
    if not (contributions or reasons or model.is_banded):
        return dict(zip(output_names(model), arithmetic.outputs(), strict=True))
    if model.is_banded:
        flaws, effects, points = _band_effects(arithmetic, query, card)
    else:
        (flaws, effects), points = _effects(arithmetic, query), {}
    summands = list(zip(*effects.values(), strict=True))
    zeros = [query.total([])] * model.margins
    effects = {
        effect: [arithmetic.if_sound(flaws, part) for part in effects.get(effect, zeros)]
        for effect in arithmetic.names
    }
    if card:
        query.held["points"] = {
            "points": arithmetic.if_sound(flaws, query.total([*points.values()]))
        }
    if contributions:
        query.held["part"] = _contributions(model, query, effects) | {
            f"points[{effect}]": arithmetic.if_sound(flaws, points.get(effect, integer(0)))
            for effect in (effects if card else ())
        }
    if reasons:
        query.held["share"] = {
            f"{i} {name}": part for name in reasons.averages for i, part in enumerate(effects[name])
        }
    z = arithmetic.margins(flaws, summands)
    if reasons:
        query.held["z"] = dict(zip(map(str, count()), z, strict=False))
        query.held["why"] = reason_columns(query, model, reasons, query.release("share"), z)
        z = query.release("z")
    outputs = dict(zip(output_names(model), arithmetic.outcomes(z), strict=True))
    for group in ("points", "why", "part"):
        outputs |= query.held.get(group, {})
    return outputs


def _effects(arithmetic: Arithmetic[Node], query: Query) -> tuple[Node, dict[str, list[Node]]]:
    """The flaws, and a column for what each effect adds to each margin."""
    flaws, effects = arithmetic.effects(*arithmetic.inputs())
    # The arithmetic of a flawed cell could overflow.
    parts = [arithmetic.if_sound(flaws, part) for part in chain(*effects.values())]
    columns = iter(query.step("effect", [flaws, *parts]))
    return next(columns), {name: list(islice(columns, len(own))) for name, own in effects.items()}


def _band_effects(
    arithmetic: Arithmetic[Node], query: Query, card: Scorecard | None
) -> tuple[Node, dict[str, list[Node]], dict[str, Node]]:
    """As `_effects`, with columns named after the effects; and then each one's points."""
    model, (flaws, inputs) = arithmetic.model, arithmetic.inputs()
    query.held["flaws"] = {"": flaws}
    bands, tables = BandCases(query, model, inputs), lookups(model)
    parts = {own.name: bands.case(own, own.values) for own in tables}
    parts |= {name: query.total([x]) for name, x in arithmetic.offsets(bands.inputs)}
    scored = zip(tables, card.tables, strict=True) if card else ()
    points = {own.name: bands.case(own, whole) for own, whole in scored}
    titles = [f"{name} effect" for name in parts] + [f"{name} points" for name in points]
    columns = iter(query.step("effect", [*parts.values(), *points.values()], titles))
    effects = {"Intercept": [query.total([base_value(model)])]}
    effects |= {name: [next(columns)] for name in parts}
    if card:
        points = {"Intercept": integer(card.base), **dict(zip(points, columns, strict=True))}
    return query.release("flaws")[0], effects, points


def _contributions(
    model: ModelData, query: Query, effects: dict[str, list[Node]]
) -> dict[str, Node]:
    exposures = {offset_name(model, offset) for offset in model.offsets if offset.is_exposure}
    columns = {}
    for effect, parts in effects.items():
        for title, part in zip(contribution_names(model, effect), parts, strict=True):
            is_none = query.operate(part, "<=", NO_EXPOSURE)
            columns[title] = query.where(is_none, -math.inf, part) if effect in exposures else part
    return columns


def _within_limit(select: exp.Select, dialect: Dialect) -> str:
    """The query's text, on one line if the indents would make it too long."""
    most = dialect.longest_query or math.inf
    for pretty, limit in [(True, min(most, _LONGEST_INDENTED)), (False, most)]:
        sql = select.sql(dialect.name, pretty=pretty, max_text_width=120) + "\n"
        if (size := len(sql.encode())) <= limit:
            return sql
    raise InputError.saying(
        "The query takes {size:,} bytes, and {name} allows {most:,}. Fit the model with fewer "
        "columns or levels, or export it as ONNX.",
        size=size,
        name=dialect.name,
        most=most,
    )


def _without_variables(sql: str, select: exp.Select) -> str:
    """A string can be cut in two at `${`, since adjacent strings are joined. A name cannot."""
    for identifier in select.find_all(exp.Identifier):
        if "${" in identifier.name:
            raise InputError.saying(
                "Spark would take the '${{' in the name '{name}' for a variable. Rename the "
                "column or table, and fit again if the model uses it.",
                name=identifier.name,
            )
    return sql.replace("${", "$' '{")


def _table(text: str) -> Node:
    """Dots set off a schema and a catalogue, unless they are inside double quotes."""
    if not text.strip():
        raise InputError.saying("--table is empty. Name the table or view that holds the rows.")
    parts = [text]
    if re.fullmatch(rf"(?:{_TABLE_PART})(?:\.(?:{_TABLE_PART})){{0,2}}", text):
        parts = re.findall(_TABLE_PART, text)
        parts = [part[1:-1].replace('""', '"') if part[0] == '"' else part for part in parts]
    names = dict(zip(["this", "db", "catalog"], map(name, reversed(parts)), strict=False))
    return exp.Table(**names, alias=exp.TableAlias(this=name(SOURCE)))


def _allowed_names(names: list[str], dialect: Dialect) -> list[str]:
    allowed = names
    if banned := dialect.not_in_names:
        allowed = [re.sub(banned, "_", re.sub(f"{banned}$", "", text)) for text in names]
    seen = [text.encode()[: dialect.longest_name] for text in allowed]
    counts = Counter(seen)
    if clashing := [text for text, short in zip(names, seen, strict=True) if counts[short] > 1]:
        raise InputError.saying(
            "In {name}, the columns {clashing} would have the same name. Give them short, "
            "plain names and fit again.",
            name=dialect.name,
            clashing=listed(clashing),
        )
    return allowed
