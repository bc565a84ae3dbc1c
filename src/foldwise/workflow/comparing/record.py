"""losses.json: all that a comparison needs of one fit. It holds sums, and no rows."""

from pathlib import Path

import msgspec
from msgspec import Struct

from foldwise.errors import InputError
from foldwise.messages import say_counted
from foldwise.metrics.tally import BUCKETS
from foldwise.model.phrases import describe_model
from foldwise.system.files import PathLike
from foldwise.system.overwriting import LOSSES, is_ours
from foldwise.workflow.comparing.sums import PartSums
from foldwise.workflow.findings import Findings

FILE_NAME = "losses.json"
_VERSION = 1
_DEVIANCES = {
    "logistic": "binomial",
    "poisson": "Poisson",
    "negbin": "Poisson",
    "tweedie": "Tweedie",
}
_ROLES = {name: name for name in ("group", "time", "weights", "counts", "trials")}
_ROLES["fold_column"] = "folds"


class LossRecord(Struct, frozen=True, kw_only=True):
    format: str = "foldwise-losses"
    format_version: int = _VERSION
    model: str  # in a few words
    loss: str  # names the loss and its scale: two fits that agree on it are on one scale
    target: str
    classes: tuple[str, ...]  # sorted, if they are text
    columns: dict[str, str]  # by role: those that split or weigh the rows
    splitting: str  # the kind of the splits
    seed: int
    has_copies: bool
    rows_read: int
    rows_used: int
    folds: int
    gaps: dict[str, int]  # the rows left out before each held-out part
    validation: PartSums | None
    test: PartSums | None

    @property
    def parts(self) -> dict[str, PartSums]:
        named = {"validation": self.validation, "test": self.test}
        return {name: part for name, part in named.items() if part is not None}


def record_of(found: Findings) -> LossRecord:
    model, target = found.model, found.model.target
    family, loss = model.family, model.family.loss_name
    if family.has_deviance:
        name = _DEVIANCES.get(family.task, family.task)
        loss = f"mean {name} deviance" + f" of power {target.power}" * bool(target.power)
    loss += f" at {target.quantile}" * bool(target.quantile)
    count = len({entry.column for entry in model.features})
    columns = say_counted("{count:,.0f} column", "{count:,.0f} columns", count)
    article = "an" if target.link == "identity" else "a"  # the file is saved in English
    kind = model.task + f" with {article} {target.link} link" * bool(target.link)
    return LossRecord(
        model=f"{kind}, {found.options.get('formula') or columns}, {describe_model(model)}",
        loss=loss + f" of {target.name}" * bool(target.transform),
        target=target.column,
        classes=tuple(sorted(target.classes)) if target.kind == "label" else (),
        columns={
            role: found.options[name] for name, role in _ROLES.items() if name in found.options
        },
        splitting=found.splits.kind,
        seed=int(found.options.get("seed", 0)),
        has_copies=any(note.code == "duplicates" for note in found.notes),
        rows_read=found.data.read,
        rows_used=found.rows["used"],
        folds=found.splits.folds,
        gaps=found.splits.gaps,
        validation=found.validation.sums if found.validation else None,
        test=found.test.sums if found.test else None,
    )


def write_record(record: LossRecord, path: Path) -> None:
    path.write_bytes(msgspec.json.encode(record) + b"\n")


def read_record(place: PathLike) -> LossRecord:
    """From a fit's folder, or from beside the model.json that `place` names."""
    given = Path(place)
    try:
        if not given.exists():
            raise InputError.saying(
                "There is no folder {given}. Name one that foldwise fit wrote.", given=given
            )
        is_beside = given.name in ("model.json", FILE_NAME) and not given.is_dir()
        path = (given.parent if is_beside else given) / FILE_NAME
        if not is_ours(path, LOSSES):
            raise InputError.saying(
                "{given} is not a folder with a {file_name} from foldwise. Every fit writes "
                "one beside its model.json, so fit the model again and name that folder.",
                given=given,
                file_name=FILE_NAME,
            )
        record = msgspec.json.decode(path.read_bytes(), type=LossRecord)
    except OSError as error:
        raise InputError.saying(
            "Cannot read {given}: {reason}.", given=given, reason=error.strerror or error
        ) from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError.saying(
            "{path} is damaged: {error}. Fit the model again.", path=path, error=error
        ) from error
    if record.format_version != _VERSION or not all(map(_is_whole, record.parts.values())):
        raise InputError.saying(
            "{path} is damaged, or from another version. Fit the model again.", path=path
        )
    return record


def _is_whole(part: PartSums) -> bool:
    return all(
        len(own.weight) == len(own.squared_weight) == BUCKETS
        and {len(own.loss), len(own.squared_error)} <= {0, BUCKETS}
        and sum(own.weight) > 0
        for own in (part.by_row, part.by_cluster or part.by_row)
    )
