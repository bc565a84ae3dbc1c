"""The four steps."""

from foldwise.engine.places.source import Place
from foldwise.options import Options
from foldwise.reading import RawTable
from foldwise.workflow.findings import Findings
from foldwise.workflow.gathering import conclude, describe_target, score_steps
from foldwise.workflow.held_out import best_threshold
from foldwise.workflow.model_selection import choose
from foldwise.workflow.preparation import prepare
from foldwise.workflow.row_sets import RowSets


def four_steps(raw: RawTable, options: Options, place: Place) -> Findings:
    place.progress.step("Reading", raw.rows)
    row_sets = RowSets(prepare(raw, options, place), options, place)

    row_sets.step("1. Cross-validating")
    selection = choose(row_sets, options)
    trained, final = selection.retrain()

    threshold = options.threshold
    target = describe_target(row_sets.prepared, 0.5 if threshold == "cv" else threshold)
    if threshold == "cv" and selection.shortlist.validation is not None:
        threshold = best_threshold(
            selection.shortlist.validation, selection.shortlist.ranking[0], target
        )
        target = describe_target(row_sets.prepared, threshold)

    # The score comes last so that it is taken once, for the candidate that is saved.
    row_sets.step("3. Scoring the test rows")
    validation, test = score_steps(selection, trained, target)

    row_sets.step("Standard errors")
    return conclude(raw, selection, trained, final, target, validation, test)
