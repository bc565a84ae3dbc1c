"""The four steps."""

from msgspec.structs import replace

from foldwise.engine.places.source import Place
from foldwise.options import Options
from foldwise.reading import RawTable
from foldwise.workflow.choosing import log_link
from foldwise.workflow.choosing.bending import try_shapes
from foldwise.workflow.choosing.model_selection import choose
from foldwise.workflow.findings import Findings
from foldwise.workflow.held_out import best_threshold
from foldwise.workflow.preparation import prepare
from foldwise.workflow.results.gathering import conclude, describe_target, score_steps
from foldwise.workflow.results.verdict import heed_subjects
from foldwise.workflow.row_sets import RowSets


def four_steps(raw: RawTable, options: Options, place: Place) -> Findings:
    place.progress.step("Reading", raw.rows)
    row_sets = RowSets(prepare(raw, options, place), options, place)

    row_sets.step("1. Cross-validating")
    selection = choose(row_sets, options)
    straight, final = selection.retrain()
    shaping = try_shapes(selection, straight, final)
    folds = selection.shortlist.validation, selection.shortlist.ranking[0]
    trained = straight
    if shaping.final is not None:
        folds, trained = (shaping.validation, 0), shaping.tested

    threshold = options.threshold
    target = describe_target(row_sets.prepared, 0.5 if threshold == "cv" else threshold)
    if threshold == "cv" and folds[0] is not None:
        target = describe_target(row_sets.prepared, best_threshold(folds[0], folds[1], target))

    if shaping.has_log_link:
        target = replace(target, link="log", ceiling=log_link.ceiling(row_sets))
    # The score comes last so that it is taken once, for the candidate that is saved.
    row_sets.step("3. Scoring the test rows")
    held_out = score_steps(row_sets, *folds, trained, target)

    row_sets.step("Standard errors")
    return heed_subjects(conclude(raw, selection, shaping, trained, final, target, *held_out))
