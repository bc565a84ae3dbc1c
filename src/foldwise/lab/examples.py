"""The small tables that the lab works on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foldwise.learn import Cost, sigmoid
from foldwise.messages import say
from foldwise.numerics.arrays import Array


@dataclass(frozen=True)
class Example:
    """A few numeric features, and a target that is a number or one of two classes."""

    source: str  # where the rows come from, for the reader
    features: tuple[str, ...]
    target: str
    x: Array  # (rows, features)
    y: Array
    classes: tuple[str, ...] = ()  # what 0 and 1 stand for
    truth: Callable[[Array], Array] | None = None  # the rule behind a synthetic y

    def first(self, count: int) -> "Example":
        return replace(self, features=self.features[:count], x=self.x[:, :count])

    def cost(self, *, scaled: bool = False) -> Cost:
        x = (self.x - self.x.mean(axis=0)) / self.x.std(axis=0) if scaled else self.x
        return Cost(x, self.y, "cross_entropy" if self.classes else "squared_error")

    def row_costs(self) -> list[Cost]:
        """Each row's own loss, on the standardised columns."""
        whole = self.cost(scaled=True)
        return [Cost([x], [y], whole.loss) for x, y in zip(whole.x, whole.y, strict=True)]

    def unscaled(self, w: Array, b: Array | float) -> tuple[Array, Array]:
        """The same models in the columns' own units. `w` is (models, features) or (features,)."""
        own = w / self.x.std(axis=0)
        return own, np.asarray(b - own @ self.x.mean(axis=0))

    def best(self) -> tuple[Array, float]:
        """Where descent ends on the standardised columns."""
        run = self.cost(scaled=True).descend()
        return run.w[-1], float(run.b[-1])

    def separation(self) -> str:
        """A remark if a boundary gets every row's class right."""
        if ((self.cost(scaled=True).predict(*self.best()) >= 0.5) != self.y).any():
            return ""
        return say(
            "A boundary splits these classes perfectly, so the cost has no minimum: the longer "
            "descent runs, the larger the weights and the surer the model."
        )


def three_points() -> Example:
    x = np.array([1.0, 2.0, 3.0])
    return Example(say("The points (1, 1), (2, 2) and (3, 3)"), ("x",), "y", x[:, None], x)


def seedlings() -> Example:
    random = np.random.default_rng(3)
    weeks = np.linspace(0.1, 2.6, 18)
    height = 2 + 3 * weeks + random.normal(0, 0.8, len(weeks))
    source = say("Synthetic: the heights of 18 seedlings")
    return Example(source, (say("age in weeks"),), say("height in cm"), weeks[:, None], height)


def wave() -> Example:
    def truth(x: Array) -> Array:
        return np.sin(2 * np.pi * x)

    # Of seeds 0 to 99, the median one for the learned curve's error beside the cubic's.
    random = np.random.default_rng(93)
    x = np.linspace(0, 1, 30) + random.uniform(-0.01, 0.01, 30)
    y = truth(x) + random.normal(0, 0.3, len(x))
    source = say("Synthetic: 30 noisy points on a wave")
    return Example(source, ("x",), "y", x[:, None], y, truth=truth)


def exam_scores() -> Example:
    random = np.random.default_rng(5)
    ability = random.normal(72, 9, (25, 1))
    marks = (ability + random.normal(0, 7, (25, 3))).round().clip(0, 100)
    final = (marks @ [0.2, 0.25, 0.5] + 5 + random.normal(0, 2.5, 25)).round().clip(0, 100)
    source = say("Synthetic: the scores of 25 imaginary students")
    return Example(
        source, (say("quiz 1"), say("quiz 2"), say("midterm")), say("final exam"), marks, final
    )


def passes() -> Example:
    random = np.random.default_rng(2)
    hours = random.uniform([0, 4], [10, 9], (60, 2)).round(1)
    passed = random.random(60) < sigmoid(hours @ [0.6, 0.9] - 8.8)
    source, features = (
        say("Synthetic: 60 imaginary students"),
        (say("hours of study"), say("hours of sleep")),
    )
    return Example(
        source, features, say("result"), hours, passed.astype(float), (say("fail"), say("pass"))
    )


def two_valleys() -> Example:
    """Giving up on the far rows, or not: squared error through a sigmoid has a minimum for each."""
    x = np.array([-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2, 0.8, -0.8, 6, 8])
    y = np.array([0.0, 0, 0, 0, 1, 1, 1, 1, 0, 1, 0, 0])
    return Example(
        say("Synthetic: 12 rows, two far from the rest"), ("x",), "y", x[:, None], y, ("0", "1")
    )
