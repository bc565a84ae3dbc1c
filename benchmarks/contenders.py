"""Time one contender on one case, in this process: contenders.py NAME CASE [ROWS]"""

import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from cases import CASES, FOLDS, folds, make


def as_frame(x, codes):
    import pandas as pd

    labels = {f"c{j}": pd.Categorical(column.astype(str)) for j, column in enumerate(codes.T)}
    return pd.DataFrame(x).add_prefix("x").assign(**labels)


def as_matrix(x, codes):
    from scipy import sparse

    rows = np.arange(len(x))
    indicators = [sparse.csr_matrix((np.ones(len(x)), (rows, column))) for column in codes.T]
    return sparse.hstack([x, *indicators], format="csr") if indicators else x


def foldwise(case, x, codes, y):
    from foldwise import sklearn as own

    data = as_frame(x, codes) if case.levels else x
    if case.alphas is None:
        return lambda: own.LogisticRegression().fit(data, y)
    kind = own.LogisticRegressionCV if case.classes else own.LinearRegressionCV
    model = kind(case.path, l1_ratio=case.l1_ratio, cv=folds(len(y)))

    def run():
        assert np.isfinite(model.fit(data, y).cv_loss_).all(), "a fold did not converge"

    return run


def foldwise_fit(case, x, codes, y):
    """All four steps from a table, with the default grid and standard errors."""
    import foldwise

    table = as_frame(x, codes).assign(y=y)
    options = {"task": "logistic" if case.classes else "linear", "l1_ratio": case.l1_ratio}
    options |= {} if case.alphas else {"alpha": 0, "folds": 0, "test_size": 0}
    return lambda: foldwise.fit(table, "y", no_report=True, **options)


def gram(case, x, codes, y):
    return lambda: x.T @ x


def scikit_learn(solver):
    def prepare(case, x, codes, y):
        from sklearn import linear_model

        data, shared = as_matrix(x, codes), {"cv": folds(len(y))}
        if case.alphas is None:
            model = linear_model.LogisticRegression(C=np.inf, solver=solver)
        elif case.classes:
            model = linear_model.LogisticRegressionCV(
                Cs=1 / (case.path * len(shared["cv"][0][0])),
                l1_ratios=[case.l1_ratio],
                solver="saga" if case.l1_ratio else solver,
                scoring="neg_log_loss",
                n_jobs=-1 if len(y) > 1000 else None,
                **shared,
            )
        else:
            shared |= {"alphas": case.path, "precompute": case.rows > case.columns}
            model = linear_model.ElasticNetCV(l1_ratio=case.l1_ratio, **shared)
        return lambda: model.fit(data, y)

    return prepare


def adelie(case, x, codes, y):
    import adelie as peer

    data = peer.matrix.sparse(as_matrix(x, codes).tocsc()) if case.levels else np.asfortranarray(x)
    family = {0: peer.glm.gaussian, 2: peer.glm.binomial}.get(case.classes, peer.glm.multinomial)
    target = np.eye(case.classes)[y.astype(int)] if case.classes > 2 else y
    path = {"alpha": case.l1_ratio, "lmda_path": case.path, "early_exit": False}

    def run():
        for fold in range(FOLDS, -1 if case.alphas else FOLDS - 1, -1):
            used = np.arange(len(y)) % FOLDS != fold
            peer.grpnet(data, family(target, weights=used / used.sum()), progress_bar=False, **path)

    return run


def glmnet_seconds(case, x, codes, y):
    family = {0: "gaussian", 2: "binomial"}.get(case.classes, "multinomial")
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {"x": x, "codes": codes, "y": y, "path": case.path}.items():
            values.T.astype(float).tofile(Path(folder, name))
        script = Path(__file__).with_name("glmnet.R")
        command = ["Rscript", script, folder, family, str(case.l1_ratio)]
        return float(subprocess.run(command, check=True, capture_output=True).stdout)


PYTHON_CONTENDERS = {
    "foldwise": foldwise,
    "foldwise.fit": foldwise_fit,
    "X.T @ X": gram,
    "scikit-learn": scikit_learn("newton-cholesky"),
    "scikit-learn lbfgs": scikit_learn("lbfgs"),
    "adelie": adelie,
}


def seconds(name, case):
    """The median of up to seven runs in three seconds, after a small one that loads the code."""
    if name == "glmnet":
        return glmnet_seconds(case, *make(case))
    prepare, small = PYTHON_CONTENDERS[name], replace(case, rows=min(case.rows // 5, 3000))
    prepare(small, *make(small))()
    run, times = prepare(case, *make(case)), []
    while len(times) < 7 and sum(times) < 3:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    contender, title, *rows = sys.argv[1:]
    print(seconds(contender, replace(CASES[title], rows=int(rows[0])) if rows else CASES[title]))
