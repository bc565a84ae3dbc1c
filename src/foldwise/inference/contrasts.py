"""Measuring each level from its label's first one.

Under ridge every level has a term, so that the penalty favours none of them. Their effects then
share the label's whole effect, and only differences mean anything. Moving the first level's value
into the term below it leaves the same model.
"""

from foldwise.design.design import Design, Product
from foldwise.numerics.arrays import Array


def against_baselines(design: Design, by_term: Array) -> Array:
    """A copy of `by_term` (terms, ...) in which every baseline level is zero."""
    values = by_term.copy()
    products = [product for product in design.starts if product.labels]

    def table(product: Product) -> Array:
        start = design.starts[product]
        own = values[start : start + design.size(product)]
        return own.reshape(*design.shape(product), *values.shape[1:])

    runs = zip(products, design.layout.term_runs, strict=True)
    for product, run in sorted(runs, key=lambda pair: -len(pair[0].labels)):
        for label in run.contrasted:
            axis, lower = product.labels.index(label), product.without(label)
            if lower == Product() and not design.intercept:  # the first label stands in for it
                lower = next(other for other in products if not other.parts)
            first = table(product).take([0], axis)
            table(product)[...] -= first
            table(lower)[...] += first.squeeze(axis)
    return values
