"""Whether the model under- or overfits."""

from collections.abc import Sequence

from foldwise.model.schema import Candidate
from foldwise.workflow.findings import CandidateScore, Verdict


def judge(
    training: float,
    unseen: float | None,
    baseline: float | None,
    chosen: Candidate,
    cv: Sequence[CandidateScore],
) -> Verdict:
    """Compare the loss on the training rows with that on unseen rows and with the baseline's."""
    if unseen is None or not baseline:
        return Verdict("unknown", "With no rows held out, under- and overfitting cannot be judged.")
    gap, gained = unseen - training, baseline - training
    if gap > 0.2 * unseen and gap > 0.2 * gained:
        return Verdict(
            "overfit",
            f"It overfits: its loss is {gap / unseen:.0%} lower on its own rows than on unseen "
            "ones. More rows, fewer columns or a stronger penalty should help.",
        )
    if unseen > 0.95 * baseline:
        return Verdict(
            "underfit",
            "It underfits, or these columns say little: on unseen rows it is hardly better than "
            "the baseline. Try --degree 1,2,3, a weaker penalty or other columns.",
        )
    simpler = [row.loss for row in cv if row.candidate.degree < chosen.degree]
    highest = all(row.candidate.degree <= chosen.degree for row in cv)
    if simpler and highest and unseen < 0.9 * min(simpler):
        return Verdict(
            "underfit",
            f"It may still underfit: degree {chosen.degree}, the highest tried, is clearly the "
            "best. Try a higher one.",
        )
    return Verdict(
        "balanced",
        "No sign of under- or overfitting: it beats the baseline, and keeps most of that lead on "
        "unseen rows.",
    )
