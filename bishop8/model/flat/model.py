"""The immutable form of a model that every engine reads: flat arrays plus names."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

from ...errors import ModelError
from ...runtime.arrays import Flags, Floats, Integers
from ...runtime.wording import listing, suggestion
from ..acyclic import topological_order
from ..documentation import Documentation
from ..families.base import Family
from ..families.forms import HOLDS_LOGARITHMS, IS_TABLE, KINDS, Kind
from ..variables import Variables, run_totals
from .arrays import NO_CHILD, Potentials, Shapes, Tables
from .reals import Reals
from .survey import survey

if TYPE_CHECKING:
    from ..families.formula import Formula

# A conditional counts as truly normalised, and may be pruned, only if its rows miss 1 by no more than this.
NORMALISED = 1e-13
_TABLE_FORMS, _LOGARITHMIC_FORMS = (
    sum(1 << form for form in flags.nonzero()[0].tolist()) for flags in (IS_TABLE, HOLDS_LOGARITHMS)
)


class FlatModel:
    """A product of factors (8.59). Make one with `building.build`, and never change it.

    `variables` and the arrays are its discrete part, which is all that the kernels see. Its numbers are in `reals`.
    """

    mentions: Mapping[Hashable, int] = {}  # for a real variable, how many discrete ones were declared before it
    formulas: Mapping[Hashable, "Formula"] = {}
    open_formulas: Mapping[Hashable, "Formula"] = {}  # those of them that no factor and no `GaussianNode` stands for
    expansion: "Expansion | None" = None
    posterior: Any = None  # of the fit that gave the model
    summary: Any = None  # of what `learn` did

    def __init__(
        self, variables: Variables, shapes: Shapes, tables: Tables, conditional_count: int, forms: int,
        factor_names: Mapping[int, Hashable], structures: Mapping[int, Family], reals: Reals,
    ) -> None:  # fmt: skip
        """`forms` has a bit for each form that some table has."""
        self.variables, self.shapes, self.tables, self.factor_names = variables, shapes, tables, factor_names
        self.structures, self.reals = structures, reals  # the former of conditionals, as the user gave them
        _, self.scope_start, self.scope, self.child = shapes
        self.values, self.factor_count, self.conditional_count = tables.values, len(shapes.child), conditional_count
        self.table_start, self.form = tables.bounds[tables.of_factor], tables.form[tables.of_factor]
        self.is_tabular, self.has_logarithms = not forms & ~_TABLE_FORMS, bool(forms & _LOGARITHMIC_FORMS)
        # Whether this is a Bayesian network (8.5): one conditional for each variable, and nothing else.
        self.is_directed = self.factor_count == conditional_count == len(shapes.cardinalities)
        # Where every factor is a conditional, the variables that lack one. Nothing gives their distribution.
        self.inputs: list[int] = []
        if self.factor_count == conditional_count < len(shapes.cardinalities) and (self.factor_count or reals):
            self.inputs = np.setdiff1d(np.flatnonzero(variables.cardinalities > 1), self.child).tolist()

    def flat(self) -> Self:
        return self

    def having(self, **parts: Any) -> Self:
        """A copy with other parts, on which none of the arrays depend."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **parts)
        return other

    @property
    def is_on_intervals(self) -> bool:
        """Whether it only approximates the model that it was made from."""
        return self.expansion is not None and self.expansion.readings is not None

    def with_formulas(self, formulas: Mapping[Hashable, "Formula"]) -> Self:
        if not (formulas or self.formulas):
            return self
        return self.having(formulas=dict(formulas), open_formulas={k: x for k, x in formulas.items() if x.is_open})

    def of_scores(self) -> Self:
        """The model in which each number that has a scale is its own score."""
        return self.having(reals=self.reals.as_scores()) if self.reals.scales else self

    def documented(self, documentation: Documentation) -> Self:
        return self.having(variables=self.variables.documented(documentation))

    def with_values(self, values: Floats, **parts: Any) -> Self:
        """The same shapes with other numbers, which must be valid."""
        other = self.having(values=values, tables=self.tables._replace(values=values), **parts)
        for cached in ("potentials", "log_scale"):
            vars(other).pop(cached, None)
        return other

    @property
    def names(self) -> list[Hashable]:
        """Of the discrete and the real variables together."""
        return in_order_of_mention(enumerate(self.variables.names), self.reals.nodes, self.mentions)

    def parents_by_name(self) -> dict[Hashable, Sequence[Hashable]]:
        """Those in each variable's conditional. One without a conditional has none."""
        known = self.variables
        parents: dict[Hashable, Sequence[Hashable]] = dict.fromkeys(self.names, ())
        for factor, child in enumerate(self.child.tolist()):
            if child != NO_CHILD:
                parents[known.names[child]] = known.named(at for at in self.scope_of(factor) if at != child)
        parents |= {name: formula.parents for name, formula in self.open_formulas.items()}
        return parents | {name: node.parents for name, node in self.reals.nodes.items()}

    @cached_property
    def potentials(self) -> Potentials:
        return survey(self.shapes, self.tables, self.has_logarithms)

    @cached_property
    def log_scale(self) -> float:
        """The logarithm of all that `potentials` takes out of the tables."""
        with np.errstate(over="ignore", invalid="ignore"):
            return float(self.potentials.log_scale.sum()) if self.has_logarithms else 0.0

    @cached_property
    def parameter_start(self) -> Integers:
        return self.tables.parameter_start()

    def kind(self, factor: int) -> Kind:
        return KINDS[self.form[factor]]

    def scope_of(self, factor: int) -> list[int]:
        return self.scope[self.scope_start.item(factor) : self.scope_start.item(factor + 1)].tolist()

    def factors_at(self, is_chosen: Flags) -> Integers:
        """The factor of each chosen entry of `scope`."""
        return np.searchsorted(self.scope_start, np.flatnonzero(is_chosen), "right") - 1

    def touching(self, variables: Flags) -> Flags:
        """Of each factor, whether it has any of these variables."""
        return run_totals(variables[self.scope], self.scope_start) > 0

    def ancestry(self, variables: Iterable[int]) -> Flags:
        """Some variables and their ancestors."""
        factor_of = dict(zip(self.child.tolist(), range(self.factor_count), strict=True))
        scope, start = self.scope.tolist(), self.scope_start.tolist()
        waiting = list(found := set(variables))
        while waiting:
            if (factor := factor_of.get(waiting.pop())) is not None:
                waiting += (new := set(scope[start[factor] : start[factor + 1]]) - found)
                found |= new
        is_found = np.zeros(len(self.variables), bool)
        is_found[list(found)] = True
        return is_found

    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """The arrows of the conditionals and formulas, as (parent, child)."""
        return [(parent, child) for child, parents in self.parents_by_name().items() for parent in parents]

    def children_first(self, conditionals: Mapping[int, int]) -> list[int]:
        """The keys of {variable: its conditional}, each before its parents."""
        return topological_order({
            child: [v for v in self.scope_of(factor) if v != child and v in conditionals]
            for child, factor in conditionals.items()
        })  # fmt: skip

    def shape_of(self, factor: int) -> list[int]:
        return list(map(self.shapes.cardinalities.item, self.scope_of(factor)))

    def parameters(self, factor: int) -> Floats:
        """A read-only view of a factor's run of `values`."""
        run = self.values[self.table_start[factor] : self.tables.bounds[self.tables.of_factor[factor] + 1]]
        run.setflags(write=False)
        return run

    def has_zeros(self, factor: int) -> bool:
        return self.kind(factor).has_zeros(self.parameters(factor))

    def log_table(self, factor: int) -> Floats:
        """ln of a factor's table, an axis for each variable of its scope."""
        return self.summed_log_table(factor, {})

    def summed_log_table(self, factor: int, log_weights: Mapping[int, Floats]) -> Floats:
        """The same with some variables weighted and summed out, which for a fold needs no whole table."""
        kind, scope = self.kind(factor), self.scope_of(factor)
        by_axis = {axis: log_weights[variable] for axis, variable in enumerate(scope) if variable in log_weights}
        what = "" if kind.is_table else self.describe(factor)
        return kind.summed(self.parameters(factor), self.shape_of(factor), by_axis, what)

    def table(self, factor: int) -> Floats:
        """A factor's potentials as plain numbers. Refuses logarithms that a float cannot undo."""
        if (kind := self.kind(factor)).is_table and not kind.holds_logarithms:
            return self.parameters(factor).reshape(self.shape_of(factor))
        logs = self.log_table(factor)
        try:
            with np.errstate(over="raise", under="raise"):
                return np.exp(logs)
        except FloatingPointError:
            raise ModelError(
                f"The potentials of {self.describe(factor)} are beyond the range of plain numbers; "
                "only a bishop8 FactorGraph can hold them."
            ) from None

    def family(self, factor: int) -> tuple[list[int], Floats]:
        """A factor's scope and table, with the child last if it has one."""
        scope, table = self.scope_of(factor), self.table(factor)
        child = int(self.child[factor])
        if child == NO_CHILD or scope[-1] == child:
            return scope, table
        family = [variable for variable in scope if variable != child] + [child]
        return family, table.transpose(list(map(scope.index, family)))

    @cached_property
    def factor_labels(self) -> list[Hashable]:
        """Each factor's name. One without is called after its variables, as in f(a,b) or p(c|a,b)."""
        labels: list[Hashable] = []
        taken = set(self.factor_names.values())
        for factor in range(self.factor_count):
            if factor in self.factor_names:
                labels.append(self.factor_names[factor])
                continue
            child = self.child[factor]
            others = self.variables.named(variable for variable in self.scope_of(factor) if variable != child)
            listed = ",".join(map(str, others[:4])) + (",..." if len(others) > 4 else "")
            label = f"f({listed})" if child == NO_CHILD else f"p({self.variables.names[child]}{listed and '|'}{listed})"
            labels.append(f"{label}#{factor}" if label in taken or label in self.variables else label)
            taken.add(labels[-1])
        return labels

    def factor_position(self, factor: Hashable) -> int:
        """A factor by its name or label or, failing that, by its position among the factors."""
        if factor in self.factor_labels:
            return self.factor_labels.index(factor)
        if isinstance(factor, int | np.integer) and 0 <= factor < self.factor_count:
            return int(factor)
        raise ModelError(f"The model has no factor {factor!r}.{suggestion(factor, self.factor_labels)}")

    def describe(self, factor: int) -> str:
        """Words that identify a factor in a message."""
        if factor in self.factor_names:
            return f"the factor {self.factor_names[factor]!r}"
        if self.child[factor] != NO_CHILD:
            return f"the conditional of {self.variables.names[self.child[factor]]!r}"
        return f"the factor on ({listing(self.variables.named(self.scope_of(factor)))})"

    def why_not_directed(self) -> str:
        """Words that say what keeps this from being a Bayesian network."""
        if self.conditional_count < self.factor_count:
            return f"{self.describe(int(self.child.argmin()))} is not a conditional"
        lacking = np.setdiff1d(np.arange(len(self.variables)), self.child)
        return f"there is none for {listing(self.variables.named(lacking))}"


class Expansion(NamedTuple):
    """Of an ordinary network that stands for a model with open formulas. The source's factors come first in it.

    If numbers were cut into intervals, `readings` has the findings on them for which those were chosen.
    """

    source: FlatModel
    readings: Mapping[Hashable, Any] | None = None


class Snapshot(Protocol):
    """A model as it was at one moment: a `FlatModel`, or the more compact form of a chain or a dynamic network."""

    @property
    def variables(self) -> Variables: ...
    @property
    def reals(self) -> Reals: ...
    def flat(self) -> FlatModel: ...


def in_order_of_mention(
    discrete: Iterable[tuple[int, Hashable]], reals: Iterable[Hashable], mentions: Mapping[Hashable, int]
) -> list[Hashable]:
    """`discrete` has each name after its position. A real variable that `mentions` lacks comes first."""
    numbers = [*((0, name) for name in reals if name not in mentions), *((at, name) for name, at in mentions.items())]
    return [name for _, name in sorted([*numbers, *discrete], key=lambda each: each[0])]
