"""Time one contender on one case, in this process: contenders.py NAME CASE [ROWS [SECONDS]]

It prints "ready" after warming up, and then the time of each run: up to seven, for SECONDS.
"""

import signal
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from cases import CASES, FAMILY_CASES, FOLDS, POWERS, folds, make


def as_frame(x, codes):
    import pandas as pd

    labels = {f"c{j}": pd.Categorical(column.astype(str)) for j, column in enumerate(codes.T)}
    return pd.DataFrame(x).add_prefix("x").assign(**labels)


def as_matrix(x, codes):
    from scipy import sparse

    rows = np.arange(len(x))
    indicators = [sparse.csr_matrix((np.ones(len(x)), (rows, column))) for column in codes.T]
    return sparse.hstack([x, *indicators], format="csr") if indicators else x


def for_estimators(case, x, codes, y):
    """Rows, weights and folds. A classifier takes failures and successes as two weighted rows."""
    if case.trials is None:
        return x, codes, y, None, folds(len(y))
    counts = np.column_stack([case.trials - y, y])
    origin, is_success = counts.nonzero()
    return x[origin], codes[origin], is_success, counts[counts > 0], folds(len(y), origin)


def foldwise(case, x, codes, y):
    from foldwise import sklearn as own

    x, codes, y, w, cv = for_estimators(case, x, codes, y)
    data = as_frame(x, codes) if case.levels else x
    name = "LogisticRegression" if case.classes or case.family else "LinearRegression"
    name = f"{case.family.title()}Regressor" if case.family in POWERS else name
    if case.alphas is None:
        return lambda: getattr(own, name)().fit(data, y, w)
    model = getattr(own, f"{name}CV")(case.path, l1_ratio=case.l1_ratio, cv=cv)

    def run():
        assert np.isfinite(model.fit(data, y, w).cv_loss_).all(), "a fold did not converge"

    return run


def foldwise_fit(case, x, codes, y):
    """From a table, with standard errors: all four steps, or for a family what the peers do."""
    import foldwise

    table = as_frame(x, codes).assign(y=y)
    options = {"task": "logistic" if case.classes else "linear", "l1_ratio": case.l1_ratio}
    if case.family:
        options = {"task": case.family, "alpha": case.path.tolist(), "test_size": 0}
    if case.trials is not None:
        table["trials"] = case.trials
        options |= {"task": "logistic", "trials": "trials"}
    options |= {} if case.alphas else {"alpha": 0, "folds": 0, "test_size": 0}
    return lambda: foldwise.fit(table, "y", no_report=True, **options)


def gram(case, x, codes, y):
    return lambda: x.T @ x


def scikit_learn_path(case, data, y, solver):
    """It cannot cross-validate these itself, so each fold walks the path from warm starts."""
    from joblib import Parallel, delayed
    from sklearn import linear_model, metrics

    power = POWERS[case.family]
    kind = getattr(linear_model, f"{case.family.title()}Regressor")
    settings = {"solver": solver, "warm_start": True}
    settings |= {"power": power} if case.family == "tweedie" else {}

    def losses(train, held):
        model, training, held_rows = kind(**settings), (data[train], y[train]), data[held]
        means = [model.set_params(alpha=a).fit(*training).predict(held_rows) for a in case.path]
        return [metrics.mean_tweedie_deviance(y[held], mean, power=power) for mean in means]

    def run():
        best = 0
        if case.alphas:
            found = Parallel(n_jobs=-1)(delayed(losses)(*split) for split in folds(len(y)))
            best = np.mean(found, axis=0).argmin()
        kind(alpha=case.path[best], **settings).fit(data, y)

    return run


def scikit_learn(solver):
    def prepare(case, x, codes, y):
        from sklearn import linear_model

        x, codes, y, w, cv = for_estimators(case, x, codes, y)
        data, shared = as_matrix(x, codes), {"cv": cv}
        if case.family in POWERS:
            return scikit_learn_path(case, data, y, solver)
        if case.alphas is None:
            model = linear_model.LogisticRegression(C=np.inf, solver=solver)
        elif case.classes or case.family:
            weight = len(cv[0][0]) if w is None else w[cv[0][0]].sum()
            model = linear_model.LogisticRegressionCV(
                Cs=1 / (case.path * weight),
                l1_ratios=[case.l1_ratio],
                solver="saga" if case.l1_ratio else solver,
                scoring="neg_log_loss",
                n_jobs=-1 if len(y) > 1000 else None,
                **shared,
            )
        else:
            shared |= {"alphas": case.path, "precompute": case.rows > case.columns}
            model = linear_model.ElasticNetCV(l1_ratio=case.l1_ratio, **shared)
        return lambda: model.fit(data, y, w)

    return prepare


def glum(**settings):
    def prepare(case, x, codes, y):
        import glum as peer

        data = as_frame(x, codes) if case.levels else np.asfortranarray(x)
        names = {"trials": "binomial", "tweedie": peer.TweedieDistribution(POWERS["tweedie"])}
        shared = {"family": names.get(case.family, case.family), "l1_ratio": 0, **settings}
        if case.alphas is None:
            model = peer.GeneralizedLinearRegressor(alpha=0, **shared)
        else:
            model = peer.GeneralizedLinearRegressorCV(alphas=case.path, cv=folds(len(y)), **shared)
        target, w = (y, None) if case.trials is None else (y / case.trials, case.trials)
        return lambda: model.fit(data, target, sample_weight=w)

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


def time_glmnet(case, seconds, x, codes, y):
    family = case.family or {0: "gaussian", 2: "binomial"}.get(case.classes, "multinomial")
    arrays = {"x": x, "codes": codes, "y": y, "path": case.path, "trials": case.trials}
    # Being cut off must remove the folder too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            if values is not None:
                values.T.astype(float).tofile(Path(folder, name))
        script = Path(__file__).with_name("glmnet.R")
        command = ["Rscript", script, folder, family, str(case.l1_ratio), str(seconds)]
        subprocess.run(command, check=True)


PYTHON_CONTENDERS = {
    "foldwise": foldwise,
    "foldwise.fit": foldwise_fit,
    "X.T @ X": gram,
    "scikit-learn": scikit_learn("newton-cholesky"),
    "scikit-learn lbfgs": scikit_learn("lbfgs"),
    "adelie": adelie,
    "glum": glum(solver="irls-ls"),
    "glum lbfgs": glum(solver="lbfgs"),
    "glum parallel": glum(solver="irls-ls", n_jobs=-1),
}


def time_runs(name, case, seconds):
    if name == "glmnet":
        return time_glmnet(case, seconds, *make(case))
    prepare, small = PYTHON_CONTENDERS[name], replace(case, rows=min(case.rows // 5, 3000))
    prepare(small, *make(small))()  # loads the code
    run, times = prepare(case, *make(case)), []
    print("ready", flush=True)
    while not times or (len(times) < 7 and sum(times) < seconds):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        print(times[-1], flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    contender, title, *rest = sys.argv[1:]
    case = (CASES | FAMILY_CASES)[title]
    case = replace(case, rows=int(rest[0]) or case.rows) if rest else case
    time_runs(contender, case, float(rest[1]) if rest[1:] else 3)
