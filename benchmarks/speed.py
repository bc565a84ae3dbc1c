"""foldwise beside its peers, as a Markdown table and a chart: speed.py [CASE ...]

Each contender has a process of its own. uv supplies adelie; glmnet needs Rscript on PATH.
"""

import subprocess
import sys
from pathlib import Path

from cases import CASES
from chart import ratio_chart

HERE = Path(__file__).parent
PEERS = ["scikit-learn", "scikit-learn lbfgs", "glmnet", "adelie"]
PATIENCE = 20


def measure(contender, title, *rows):
    """Seconds; infinity for a contender that takes too long, and NaN for one that cannot run."""
    python = [sys.executable]
    if contender == "adelie":
        python = ["uv", "run", "-q", "--isolated", "--no-project", "--with=adelie", "python"]
    command = [*python, HERE / "contenders.py", contender, title, *map(str, rows)]
    done = subprocess.run(["timeout", str(PATIENCE), *command], capture_output=True, text=True)
    if done.returncode == 124:
        return float("inf")
    if done.returncode and contender.startswith("foldwise"):
        sys.exit(done.stderr)
    return float("nan" if done.returncode else done.stdout.split()[-1])


def shown(seconds):
    return "failed" if seconds != seconds else "slow" if seconds > PATIENCE else f"{seconds:.3g}"


def compare(title):
    case = CASES[title]
    own, whole = measure("foldwise", title), measure("foldwise.fit", title)
    has_two_solvers = case.classes and not case.l1_ratio
    peers = {name: measure(name, title) for name in PEERS if "lbfgs" not in name or has_two_solvers}
    best = min((name for name in peers if peers[name] == peers[name]), key=peers.get)
    scikit_learn = min(peers["scikit-learn"], peers.get("scikit-learn lbfgs", float("inf")))
    cells = map(shown, [own, whole, scikit_learn, peers["glmnet"], peers["adelie"]])
    shape = f"{case.rows:,} × {case.columns + sum(case.levels):,}"
    gain = peers[best] / own
    finished = peers[best] <= PATIENCE
    print(f"| {title} | {shape} | {' | '.join(cells)} | {f'{gain:.1f}×' * finished} |", flush=True)
    return (gain, best.split()[0]) if finished else None


if __name__ == "__main__":
    print("| Case | Size | Estimator | `fit` | scikit-learn | glmnet | adelie | Gain |")
    print("|---|---|" + "--:|" * 6)
    gains = {title: gain for title in sys.argv[1:] or CASES if (gain := compare(title))}
    if not sys.argv[1:]:
        (HERE.parent / "docs/images/speed.svg").write_text(ratio_chart(gains), encoding="utf-8")
