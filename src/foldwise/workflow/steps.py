"""The four steps."""

from msgspec.structs import replace

from foldwise.engine.places.source import Place
from foldwise.families import LogLinear
from foldwise.messages import say
from foldwise.options import Options
from foldwise.reading import RawTable
from foldwise.tuning.search import Trained
from foldwise.workflow.choosing.model_selection import ModelSelection, choose
from foldwise.workflow.choosing.pilot import piloted
from foldwise.workflow.findings import Findings
from foldwise.workflow.held_out import best_threshold
from foldwise.workflow.preparation import prepare
from foldwise.workflow.results.gathering import conclude, describe_target, score_steps
from foldwise.workflow.results.verdict import heed_subjects
from foldwise.workflow.row_sets import RowSets
from foldwise.workflow.search.open_model import OpenSearch
from foldwise.workflow.search.outcome import Outcome
from foldwise.workflow.search.splits import Splits
from foldwise.workflow.search.stated import fit_stated


def four_steps(raw: RawTable, options: Options, place: Place) -> Findings:
    place.progress.step(say("Reading"), raw.rows)
    row_sets = RowSets(prepare(raw, options, place), options, place)

    row_sets.step(say("1. Cross-validating"))
    row_sets.use(piloted(row_sets))
    selection = choose(row_sets, options)
    straight, final = selection.retrain()
    outcome = _additive(selection, straight, final)
    folds, trained = (selection.shortlist.validation, selection.shortlist.ranking[0]), straight
    if tested := outcome.tested:
        folds = outcome.validation, 0
        trained = tested.trained(tested.tables(), tested.training_loss())

    threshold = options.threshold
    target = describe_target(row_sets.prepared, 0.5 if threshold == "cv" else threshold)
    if threshold == "cv" and folds[0] is not None:
        target = describe_target(row_sets.prepared, best_threshold(folds[0], folds[1], target))

    if isinstance(family := trained.train.family, LogLinear):
        target = replace(target, link="log", ceiling=family.ceiling)
    elif outcome.searched and not options.stated and family.task == "linear":
        is_plain = target.transform is None and target.link is None
        target = replace(target, never_negative=is_plain and row_sets.prepared.outcome.ends[0] >= 0)
    # The score comes last so that it is taken once, for the candidate that is saved.
    row_sets.step(say("3. Scoring the test rows"))
    held_out = score_steps(row_sets, *folds, trained, target)

    row_sets.step(say("Standard errors"))
    return heed_subjects(conclude(raw, selection, outcome, trained, final, target, *held_out))


def _additive(selection: ModelSelection, training: Trained, final: Trained) -> Outcome:
    """`training` and `final` are the straight models of steps 2 and 4, where its fits start."""
    row_sets, baseline = selection.row_sets, selection.baseline
    design = row_sets.training.design
    is_open = row_sets.options.most_shapes != "none" and baseline is not None
    stated = design.states_additive or (training.train.family.is_learned and not is_open)
    if stated or (design.texts and baseline is None):
        row_sets.step(say("1. Cross-validating curves and pairs"))
        return fit_stated(Splits(selection, training, final, stated=stated))
    if baseline is None or not is_open:
        return Outcome()
    row_sets.step(say("1. Choosing the effects"))
    return OpenSearch(Splits(selection, training, final, stated=False), row_sets, baseline).run()
