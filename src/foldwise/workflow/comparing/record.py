"""losses.json: all that a comparison needs of one fit. It holds sums, and no rows."""

from pathlib import Path

import msgspec
from msgspec import Struct, structs

from foldwise.errors import InputError, reason_of
from foldwise.messages import joined, say, say_counted
from foldwise.metrics.tally import BUCKETS
from foldwise.model.phrases import describe_model
from foldwise.model.schema import ModelData
from foldwise.model.wordings import messages_in, wordings_of
from foldwise.system.files import PathLike
from foldwise.system.overwriting import LOSSES, is_ours
from foldwise.workflow.comparing.sums import PartSums
from foldwise.workflow.findings import Findings

FILE_NAME = "losses.json"
_VERSION = 1
_DEVIANCES = {
    "logistic": say("mean binomial deviance"),
    "poisson": say("mean Poisson deviance"),
    "negbin": say("mean Poisson deviance"),
    "gamma": say("mean gamma deviance"),
    "tweedie": say("mean Tweedie deviance"),
}
_TASKS = {
    "linear": say("linear"),
    "logistic": say("logistic"),
    "poisson": say("poisson"),
    "gamma": say("gamma"),
    "tweedie": say("tweedie"),
    "negbin": say("negbin"),
    "ordinal": say("ordinal"),
    "quantile": say("quantile"),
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
    count = len({entry.column for entry in model.features})
    columns = say_counted("{count:,.0f} column", "{count:,.0f} columns", count)
    kind: str = _TASKS[model.task]
    if target.link == "identity":
        kind = say("{task} with an identity link", task=kind)
    elif target.link:
        kind = say("{task} with a {link} link", task=kind, link=target.link)
    return LossRecord(
        model=joined([kind, found.options.get("formula") or columns, describe_model(model)], ", "),
        loss=_loss_name(model),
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


def _loss_name(model: ModelData) -> str:
    family, target = model.family, model.target
    loss = _DEVIANCES[family.task] if family.has_deviance else family.loss_name
    if target.power:
        loss = say("{loss} of power {power}", loss=loss, power=target.power)
    if target.quantile:
        loss = say("{loss} at {quantile}", loss=loss, quantile=target.quantile)
    return say("{loss} of {target}", loss=loss, target=target.name) if target.transform else loss


def write_record(record: LossRecord, path: Path) -> None:
    fields = structs.asdict(record) | {"wordings": wordings_of([record.model, record.loss])}
    path.write_bytes(msgspec.json.encode(fields, enc_hook=str) + b"\n")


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
        record = msgspec.json.decode(content := path.read_bytes(), type=LossRecord)
        messages = messages_in(content)
    except OSError as error:
        raise InputError.saying(
            "Cannot read {given}: {reason}.", given=given, reason=reason_of(error)
        ) from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError.saying(
            "{path} is damaged: {error}. Fit the model again.", path=path, error=reason_of(error)
        ) from error
    if record.format_version != _VERSION or not all(map(_is_whole, record.parts.values())):
        raise InputError.saying(
            "{path} is damaged, or from another version. Fit the model again.", path=path
        )
    model, loss = (messages.get(text, text) for text in (record.model, record.loss))
    return structs.replace(record, model=model, loss=loss)


def _is_whole(part: PartSums) -> bool:
    return all(
        len(own.weight) == len(own.squared_weight) == BUCKETS
        and {len(own.loss), len(own.squared_error)} <= {0, BUCKETS}
        and sum(own.weight) > 0
        for own in (part.by_row, part.by_cluster or part.by_row)
    )
