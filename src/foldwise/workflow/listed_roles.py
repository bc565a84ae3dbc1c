"""The list of what became of each column, for the screen, the report and `--json`."""

from foldwise.columns.profile import Profile
from foldwise.design.design import Design
from foldwise.notes import Note
from foldwise.reading import RawTable
from foldwise.workflow.findings import Role
from foldwise.workflow.named_columns import Columns


def list_roles(
    raw: RawTable, columns: Columns, design: Design, profile: Profile, useless: list[Note]
) -> tuple[Role, ...]:
    chosen = columns.selection
    derived = [own.name for own in columns.formula.derived]
    special: dict[str | None, str] = {
        **dict.fromkeys(columns.formula.sources(derived), "source"),
        **dict.fromkeys(chosen.cluster, "cluster"),
        chosen.weights: "weights",
        chosen.counts: "counts",
        chosen.group: "group",
        chosen.time: "time",
        chosen.fold: "folds",
        **{atom.column: "offset" for atom in chosen.offsets},
        chosen.exposure: "exposure",
        chosen.trials: "trials",
    }
    special |= {note.columns[0]: note.code for note in useless}
    roles: dict[str, Role] = {}
    for number in design.numbers:
        found = profile.numbers[number.atom]
        role, missing = "date" if number.is_date else "number", profile.missing[number.column]
        spans = dict(roles[number.column].spans) if number.column in roles else {}
        spans[number.name] = found.low, found.high
        roles[number.column] = Role(number.column, role, missing, spans=spans)
    for role, labels in [
        ("category", [*design.labels, *design.random]),
        ("absorbed", design.absorbed),
    ]:
        for label in labels:
            missing = profile.missing[label.column]
            roles[label.column] = Role(label.column, role, missing, len(label.levels))
    for text in design.texts:
        roles[text.column] = Role(text.column, "text", profile.missing[text.column])
    roles[chosen.target.column] = Role(chosen.target.column, "target", profile.no_target)
    in_model = {*roles, *chosen.known}
    names = [*raw.columns, *filter(in_model.__contains__, derived)]
    return tuple(roles.get(name) or Role(name, special.get(name, "left out")) for name in names)
