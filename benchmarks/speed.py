"""foldwise beside its peers, as a Markdown table and a chart: speed.py [CASE ...]"""

import sys
from pathlib import Path

from cases import CASES
from chart import ratio_chart
from measuring import PATIENCE, measure, print_header, print_row, shown

HERE = Path(__file__).parent
PEERS = ["scikit-learn", "scikit-learn lbfgs", "glmnet", "adelie"]


def compare(title):
    case = CASES[title]
    own, whole = (measure(name, title) for name in ("foldwise", "foldwise.fit"))
    has_two_solvers = case.classes and not case.l1_ratio
    peers = {name: measure(name, title) for name in PEERS if "lbfgs" not in name or has_two_solvers}
    best = min((name for name in peers if peers[name] == peers[name]), key=peers.get)
    scikit_learn = min(peers["scikit-learn"], peers.get("scikit-learn lbfgs", float("inf")))
    cells = map(shown, [own, whole, scikit_learn, peers["glmnet"], peers["adelie"]])
    gain = peers[best] / own
    finished = peers[best] <= PATIENCE
    print_row(title, case.size, *cells, f"{gain:.1f}×" * finished)
    return (gain, best.split()[0]) if finished else None


if __name__ == "__main__":
    print_header("Estimator", "`fit`", "scikit-learn", "glmnet", "adelie", "Gain")
    gains = {title: gain for title in sys.argv[1:] or CASES if (gain := compare(title))}
    if not sys.argv[1:]:
        (HERE.parent / "docs/images/speed.svg").write_text(ratio_chart(gains), encoding="utf-8")
