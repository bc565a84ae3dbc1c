"""The four steps."""

from foldwise.protocol.assessment import best_threshold, score_test_rows
from foldwise.protocol.choice import choose
from foldwise.protocol.conclusion import conclude, describe_target
from foldwise.protocol.options import Options
from foldwise.protocol.preparation import prepare
from foldwise.protocol.result import Findings
from foldwise.protocol.study import Study
from foldwise.sources.source import Place
from foldwise.tables.reading import RawTable


def four_steps(raw: RawTable, options: Options, place: Place) -> Findings:
    def step(name: str) -> None:
        place.progress.step(name, raw.rows)

    step("Reading")
    study = Study(prepare(raw, options, place), options, place)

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
