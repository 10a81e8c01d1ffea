"""Utilities as sums of terms, each a table over a few parents."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...model.table_algebra import aligned
from ...runtime.arrays import Floats
from .assembly import NetworkBuilder, Place

Term = tuple[list[str], Floats]  # parents, and a table
Sum = dict[str, Term]  # by the name of a node


class Algebra:
    """Arithmetic on sums of terms. A term that it has to make takes the name of the node."""

    def __init__(self, builder: NetworkBuilder, at: Place, name: str) -> None:
        self.builder, self.at, self.name = builder, at, name

    def joined(self, operation: Callable[..., Floats], *terms: Term) -> Term:
        scope: Any = list(dict.fromkeys(parent for parents, _ in terms for parent in parents))
        self.builder.utility_shape(self.at, self.name, scope)
        return scope, operation(*(aligned(np.asarray(table), own, scope) for own, table in terms))  # type: ignore[arg-type]

    @staticmethod
    def scaled(terms: Sum, weight: Any) -> Sum:
        return {name: (parents, table * weight) for name, (parents, table) in terms.items()}

    def whole(self, terms: Sum) -> Term:
        return self.joined(lambda *tables: sum(tables, np.zeros(())), *terms.values())

    def added(self, *sums: Sum) -> Sum:
        total = dict(sums[0]) if sums else {}
        for name, term in (each for terms in sums[1:] for each in terms.items()):
            total[name] = self.joined(np.add, total[name], term) if name in total else term
        return total
