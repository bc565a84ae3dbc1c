"""The four steps."""

from foldwise.engine.places.source import Place
from foldwise.options import Options
from foldwise.reading import RawTable
from foldwise.workflow.findings import Findings
from foldwise.workflow.gathering import conclude, describe_target
from foldwise.workflow.held_out import best_threshold, score_test_rows
from foldwise.workflow.model_selection import choose
from foldwise.workflow.preparation import prepare
from foldwise.workflow.row_sets import RowSets


def four_steps(raw: RawTable, options: Options, place: Place) -> Findings:
    def step(name: str) -> None:
        place.progress.step(name, raw.rows)

    step("Reading")
    study = RowSets(prepare(raw, options, place), options, place)

    step("1. Cross-validating")
    choice = choose(study, options)

    trained = final = None
    while trained is None or final is None:  # again only if a candidate has no finite fit
        step("2. Retraining on the training rows")
        trained = final = choice.retrain(study.training)
        if trained is not None and study.has_test:
            step("4. Retraining on all rows")
            final = choice.retrain(study.everything)

    threshold = options.threshold
    target = describe_target(study.prepared, 0.5 if threshold == "cv" else threshold)
    if threshold == "cv" and choice.validation is not None:
        threshold = best_threshold(choice.validation, choice.ranking[0], target)
        target = describe_target(study.prepared, threshold)

    # The score comes last so that it is taken once, for the candidate that is saved.
    step("3. Scoring the test rows")
    clustered = study.plan.clusters is not None
    test = score_test_rows(trained, target, clustered=clustered) if study.has_test else None

    step("Standard errors")
    return conclude(raw, choice, trained, final, target, test)
