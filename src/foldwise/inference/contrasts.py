"""Measuring each level from its label's first one.

Under ridge every level has a term, so that the penalty favours none of them. Their effects then
share the label's whole effect, and only differences mean anything. Moving the first level's value
into the term below it leaves the same model. The same goes for a spline's knots.
"""

from collections import defaultdict

from foldwise.columns.inputs import Factor
from foldwise.design.design import Design, Product
from foldwise.numerics.arrays import Array


def against_baselines(design: Design, by_term: Array) -> Array:
    """A copy of `by_term` (terms, ...) in which every baseline level and knot is zero."""
    values = by_term.copy()
    products = [product for product in design.starts if product.labels]

    def table(product: Product) -> Array:
        start = design.starts[product]
        own = values[start : start + design.size(product)]
        return own.reshape(*design.shape(product), *values.shape[1:])

    def spanning(product: Product) -> Product:
        """With no intercept, the first label stands in for the constant."""
        if product == Product() and not design.intercept:
            return next(other for other in products if not other.parts)
        return product

    for number in {part.input for product in design.starts for part in product.baselines}:
        by_lower: dict[Product, list[tuple[Factor, Product]]] = defaultdict(list)
        for product in design.starts:
            for part in product.parts:
                if part.input == number and part.kind == design.numbers[number].basis:
                    by_lower[product.without_part(part)].append((part, product))
        for lower, columns in by_lower.items():
            if baseline := [product for part, product in columns if part in product.baselines]:
                first = table(baseline[0]).copy()
                for _, product in columns:
                    table(product)[...] -= first
                table(spanning(lower))[...] += first

    runs = zip(products, design.layout.term_runs, strict=True)
    for product, run in sorted(runs, key=lambda pair: -len(pair[0].labels)):
        for label in run.contrasted:
            axis, lower = product.labels.index(label), product.without(label)
            first = table(product).take([0], axis)
            table(product)[...] -= first
            table(spanning(lower))[...] += first.squeeze(axis)
    return values
