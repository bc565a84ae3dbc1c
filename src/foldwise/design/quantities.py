"""The part of a formula that stands for one value in each row: a column, or arithmetic on some.

A column's logarithm, root or whole power is an `Atom` of that column. Anything else becomes a
derived column, which is named as it is written.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from foldwise.columns.atoms import Atom
from foldwise.columns.derived.expressions import (
    CHAINS,
    COMPARISONS,
    FUNCTIONS,
    MOST_DERIVED,
    MOST_PARTS,
    PRECEDENCE,
    Derivation,
    Expression,
    find_fault,
    written,
)
from foldwise.columns.transforms import TRANSFORMS
from foldwise.design.tokens import WHOLE_TERMS, Token, TokenReader
from foldwise.errors import InputError
from foldwise.limits import MAX_DEGREE
from foldwise.messages import say
from foldwise.reading.names import find_columns

_CONSTANTS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0, "Inf": math.inf}
_ONE = Expression("number", value=1.0)


class QuantityParser(TokenReader):
    """Reads quantities, and gathers the derived columns that they need."""

    def __init__(self, text: str, columns: Sequence[str]) -> None:
        super().__init__(text, columns)
        self.derived: dict[Expression, Derivation] = {}
        self._names = set(columns)
        self._operands_read, self._decimals_are_names = 0, False

    def _quantity(self, *, bare: bool = True) -> Expression:
        """`bare` allows arithmetic with no I() around it, as inside another function."""
        start = self.position
        # A column may be called 0.5, and log(0.5) could mean nothing else.
        for self._decimals_are_names in (False, True):
            self.position, self._operands_read = start, 0
            if not bare and self._function() is None:
                return Expression("column", column=self._column())
            found = self._expression() if bare else self._operand()
            decimals = (t for t in self.tokens[start : self.position] if t.kind == "decimal")
            if found.sources or self._names.isdisjoint(token.text for token in decimals):
                break
        return found

    def _atom(self, *, bare: bool = True, may_raise: bool = False) -> Atom:
        """The next quantity. Only with `may_raise` can its atom have a power."""
        first = self.next
        expression = self._quantity(bare=bare)
        atom = as_atom(expression)
        if atom is not None and (may_raise or atom.power == 1):
            return atom
        return Atom(self._derive(expression, first))

    def _target(self) -> Atom:
        """An outermost logarithm or root is kept apart, so that predictions can undo it."""
        first = self.next
        expression = self._quantity(bare=False)
        if expression.operation not in TRANSFORMS or len(expression.operands) != 1:
            atom = as_atom(expression)
            return atom if atom and atom.power == 1 else Atom(self._derive(expression, first))
        transform, [inner] = expression.operation, expression.operands
        others = [operand for operand in inner.operands if operand != _ONE]
        if (transform, inner.operation, len(inner.operands), len(others)) == ("log", "+", 2, 1):
            transform, [inner] = "log1p", others
        if inner.column is not None:
            return Atom(inner.column, (transform,))
        return Atom(self._derive(inner, first), (transform,))

    def _derive(self, expression: Expression, first: Token) -> str:
        """The name of the derived column."""
        if fault := find_fault(expression):
            self._fail(fault, first)
        if expression not in self.derived:
            if len(self.derived) == MOST_DERIVED:
                self._fail(
                    say("A formula may have at most {limit:,} expressions.", limit=MOST_DERIVED),
                    first,
                )
            name = written(expression)
            name = name if expression.operation in FUNCTIONS else f"I({name})"
            while name in self._names:  # a column that is itself called `abs(x)`
                name = f"`{name}`"
            self._names.add(name)
            self.derived[expression] = Derivation(name, expression)
        return self.derived[expression].name

    def _expression(self, least_precedence: int = 0) -> Expression:
        """Operands joined by the operators that have at least this precedence."""
        left, previous = self._operand(), ""
        while self.next.kind == "sign":
            sign = self.next.text.replace("**", "^")
            if sign == "!" or PRECEDENCE.get(sign, -1) < least_precedence:
                break
            if sign in COMPARISONS and previous in COMPARISONS:
                self._fail(say("Join two comparisons with &, as in I(x > 1 & x < 5)."))
            self._take()
            right = self._expression(PRECEDENCE[sign] + (sign != "^"))
            before = left.operands if sign in CHAINS and left.operation == sign else (left,)
            left, previous = Expression(sign, (*before, right)), sign
        return left

    def _operand(self) -> Expression:
        self._operands_read += 1
        if self._operands_read > MOST_PARTS:
            self._fail(say("An expression may have at most {limit} parts.", limit=MOST_PARTS))
        if sign := self._accept("-", "+", "!"):
            operation = "!" if sign == "!" else "negate"
            operand = self._expression(PRECEDENCE[operation])
            if sign == "-" and operand.operation == "number":
                return replace(operand, value=-operand.value)
            return operand if sign == "+" else Expression(operation, (operand,))
        if self.next.text == "(":
            return self._bracketed("I")
        if function := self._function():
            if function == "offset":
                self._fail(say("An offset stands alone, after a plus sign: y ~ x + offset(z)."))
            if function in WHOLE_TERMS:
                self._fail(say("{function} cannot be used here.", function=function))
            self._take()
            return self._bracketed(function)
        if self.next.kind == "text":
            return Expression("text", text=self._take().text[1:-1])
        if self._is_number_next():
            return Expression("number", value=self._number())
        return Expression("column", column=self._column())

    def _is_number_next(self) -> bool:
        token = self.next
        if token.text in _CONSTANTS:
            with suppress(InputError):
                return not find_columns([token.text], self.columns)
            return True
        return token.kind == "number" or (token.kind == "decimal" and not self._decimals_are_names)

    def _bracketed(self, function: str) -> Expression:
        self._expect("(")
        operands, breaks = [self._expression()], []
        if function == "cut":
            self._expect(",", say("Give the breaks, as in cut(x, c(0, 40, Inf))."))
            self._keyword("breaks")
            first, edges = self.next, self._numbers()
            breaks = [edge if math.isfinite(edge) else None for edge in edges]
            if Expression("cut", breaks=tuple(breaks)).edges != edges:
                self._fail(say("The breaks must rise, so -Inf comes first and Inf last."), first)
        while function in CHAINS and self._accept(","):
            operands.append(self._expression())
        self._expect(")", say("To compare, write ==.") if self.next.text == "=" else "")
        if function == "I":
            return operands[0]
        return Expression(function, tuple(operands), breaks=tuple(breaks))

    def _numbers(self) -> list[float]:
        """c(1, 2.5, Inf), or one number."""
        if self.next.text != "c":
            return [self._number()]
        self._take()
        self._expect("(")
        numbers = [self._number()]
        while self._accept(","):
            numbers.append(self._number())
        self._expect(")")
        return numbers

    def _number(self) -> float:
        sign, token = -1 if self._accept("-", "+") == "-" else 1, self._take()
        if token.kind not in ("number", "decimal") and token.text not in _CONSTANTS:
            self._fail(say("Expected a number."), token)
        return sign * float(_CONSTANTS.get(token.text, token.text))


def as_atom(expression: Expression) -> Atom | None:
    """None unless it is a column, under any logarithms and roots, and then to a whole power."""
    power, transforms = 1, []
    if expression.operation == "^":
        expression, exponent = expression.operands
        if exponent.operation != "number" or exponent.value not in range(1, MAX_DEGREE + 1):
            return None
        power = int(exponent.value)
    while expression.operation in TRANSFORMS:
        transforms.append(expression.operation)
        [expression] = expression.operands
    if expression.column is None:
        return None
    return Atom(expression.column, tuple(reversed(transforms)), power)
