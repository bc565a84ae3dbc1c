"""What `--json` prints. docs/reference.md lists the keys."""

from dataclasses import asdict
from typing import Any

import msgspec

from foldwise.inference.importance import ranked
from foldwise.messages import worded
from foldwise.metrics.scores import scores_dict
from foldwise.model.evaluator import effect_name
from foldwise.workflow.findings import Findings, HeldOut


def as_dict(found: Findings) -> dict[str, Any]:
    model, target, inference = found.model, found.model.target, found.model.inference
    table = model.coefficient_table()

    def by_term(*columns: str) -> dict[str, Any]:
        values = table.select(columns).rows() if columns[1:] else table[columns[0]].to_list()
        return model.by_term([list(v) if isinstance(v, tuple) else v for v in values])

    return {
        "task": model.task,
        "target": target.column,
        "transform": target.transform,
        "link": target.link,
        "power": target.power,
        "quantile": target.quantile,
        "cutpoints": list(target.cutpoints) or None,
        "exposure": model.exposure,
        "trials": target.trials,
        "classes": list(target.classes) or None,
        "positive": target.positive,
        "threshold": target.threshold if target.positive else None,
        "data": {
            "name": found.data.name,
            "format": found.data.description,
            "place": found.data.place,
        },
        "roles": {role.column: role.role for role in found.data.roles},
        "rows": found.rows,
        "cv": [
            {
                **msgspec.to_builtins(row.candidate),
                "loss": row.loss,
                "fold_losses": list(row.fold_losses),
            }
            for row in found.cv
        ],
        "chosen": msgspec.to_builtins(found.chosen),
        "shapes": _shapes_dict(found),
        "effects": [
            {"name": effect_name(model, own.inputs), "size": own.size} for own in ranked(model)
        ],
        "sizes": _sizes(found),
        "left_out": [
            {"column": own.column, "reason": own.reason, "told_by": own.told_by}
            for own in model.left_out
        ],
        "training_loss": found.training_loss,
        "verdict": asdict(found.verdict) | {"message": worded(found.verdict.message)},
        "validation": found.validation and _held_out_dict(found, found.validation),
        "test": found.test and _held_out_dict(found, found.test),
        "coefficients": model.coefficients,
        "std_errors": model.std_errors,
        "intervals": by_term("lower", "upper"),
        "p_values": by_term("p_value"),
        "odds_ratios": by_term("odds_ratio") if model.family.ratio_column == "odds_ratio" else None,
        "rate_ratios": by_term("rate_ratio") if model.family.has_log_link else None,
        "term_tests": msgspec.to_builtins(inference.term_tests),
        "vif": {term.name: term.vif for term in model.with_left_out().terms},
        "inference": {
            "method": inference.method,
            "explanation": inference.explanation,
            "term_test_method": inference.term_test_method,
            **inference.statistics,
            **({"theta": inference.theta} if inference.theta else {}),
            **({"cutpoint_errors": list(inference.cutpoint_errors)} if target.cutpoints else {}),
            **({"group_sd": inference.group_sd} if inference.group_sd else {}),
            **({"clusters": inference.clusters} if inference.clusters else {}),
        },
        "solver": {"converged": True, **asdict(found.solver)},
        "notes": [
            {"code": note.code, "columns": list(note.columns), "message": worded(note.message)}
            for note in found.notes
        ],
    }


def _sizes(found: Findings) -> list[dict[str, float]] | None:
    if (scores := found.model.shape_scores) is None:
        return None
    return [{"effects": size, "loss": loss} for size, loss in enumerate(scores.sizes, 1)]


def _shapes_dict(found: Findings) -> dict[str, Any]:
    model, order = found.model, [role.column for role in found.data.roles]
    columns = [
        sorted((model.inputs[axis.input].column for axis in shape.axes), key=order.index)
        for shape in model.shapes
    ]
    return {
        "curves": sorted((one[0] for one in columns if len(one) == 1), key=order.index),
        "pairs": [pair for pair in columns if len(pair) == 2],
        "chosen": found.shapes is not None and found.shapes.is_chosen,
        "loss": found.shapes and found.shapes.loss,
        "smooth_loss": found.shapes and found.shapes.smooth_loss,
        "straight_loss": found.shapes and found.shapes.straight_loss,
    }


def _held_out_dict(found: Findings, held: HeldOut) -> dict[str, Any]:
    entries = scores_dict(held.scores) | {"lift": msgspec.to_builtins(list(held.lift))}
    if held.original_scores:
        entries["original_units"] = scores_dict(held.original_scores)
    if classes := found.model.target.modelled:
        entries["auc_error"] = held.auc_error
        entries["confusion"] = {
            "classes": list(classes),
            "actual_by_predicted": held.confusion.tolist(),
        }
    return entries
