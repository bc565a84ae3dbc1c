"""Counts, amounts and successes out of trials, beside the peers, as a Markdown table.

A peer's time is that of its best settings. Only the fastest peer decides the gain, so each is cut
off once it has taken longer than one before it, and "> 3" means that it had not finished in 3 s.
"""

import argparse
import math
from dataclasses import replace

from cases import FAMILY_CASES
from measuring import PATIENCE, measure, print_header, print_row, shown

PEERS = ["scikit-learn", "glum", "glmnet"]
_SHORTEST_LIMIT = 1.5  # so that quick fits are all timed to their end
_WARM_UP = 60  # enough to compile or install, the first time


def compare(title, scale, limit):
    case = replace(FAMILY_CASES[title], rows=round(FAMILY_CASES[title].rows * scale))

    def seconds(contender, repeat_for, most):
        return measure(
            contender, title, case.rows, repeat_for=repeat_for, patience=most + _WARM_UP, limit=most
        )

    own = [seconds(name, 1.2, _WARM_UP) for name in ("foldwise", "foldwise.fit")]
    other_glum = "glum parallel" if case.alphas else "glum lbfgs"
    times, cut_at = {}, {}
    for contender in ("scikit-learn", "scikit-learn lbfgs", "glmnet", "glum", other_glum):
        peer, found = contender.split()[0], seconds(contender, 0.5, limit)
        if math.isinf(found):
            cut_at[peer] = limit
        elif not math.isnan(found):
            times[peer] = min(found, times.get(peer, math.inf))
            limit = min(limit, max(found, _SHORTEST_LIMIT))
    cells = {peer: f"> {most:.3g}" for peer, most in cut_at.items()}
    cells |= {peer: shown(found) for peer, found in times.items()}
    fastest, sign = (min(times.values()), "") if times else (limit, "> ")
    gains = [f"{sign}{fastest / found:.1f}×" if cells else "" for found in own]
    print_row(title, case.size, *map(shown, own), *(cells.get(p, "failed") for p in PEERS), *gains)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="all or part of a name: gamma, or '500 levels'")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--limit", type=float, default=PATIENCE, help="a peer's most seconds")
    given = parser.parse_args()
    if unknown := [part for part in given.cases if not any(part in name for name in FAMILY_CASES)]:
        parser.error(f"no case matches '{unknown[0]}'. They are: {'; '.join(FAMILY_CASES)}")
    print_header("Estimator", "`fit`", *PEERS, "Estimator's gain", "`fit`'s gain")
    for title in FAMILY_CASES:
        if any(part in title for part in given.cases or [""]):
            compare(title, given.scale, given.limit)
