"""The UAI competition's model and evidence files. Variables and states are 0, 1, ...

In a table the last variable of the scope changes fastest, and in a `BAYES` file that one is the child.
"""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, chain, islice

import numpy as np

from ...errors import FormatError, ModelError, TooLargeError
from ...model.acyclic import topological_order
from ...model.checks import first_bad_entry
from ...model.factor_graph import FactorGraph
from ...model.flat.arrays import NO_CHILD
from ...model.flat.building import Factors, build
from ...model.variables import MAX_STATES, Variables
from ...runtime.arrays import Floats
from ...runtime.wording import listing
from ..files import MOST_AXES, MOST_ENTRIES, Source
from . import rounding
from .outgoing import Outgoing
from .printing import floats_of, printed_rows

# A "c" that begins a line. The letter comes first, so that a search can skip to it.
_COMMENT = re.compile(r"c(?<![^\n]c)(?:[ \t][^\n]*+)?$|#[^\n]*+", re.MULTILINE)
# aGrUM marks each scope of a network so, and then lists the parents' rows in the opposite order.
_AGRUM_SCOPE = re.compile(r"^(\d++)(?: \d++)++   # ", re.MULTILINE)
_AGRUM_ROWS = re.compile(r"^\d++[ ]*+\n++  \d", re.MULTILINE)
_AGRUM_MARKOV = re.compile(r"#[ \t]*+nbr Factors")
_AGRUM_TABLE = re.compile(r"^[ \t]*+\d++[ \t]*+#[ \t]*+\{([\d, ]*+)\}", re.MULTILINE)


class _Words:
    """The words of a file, taken in order."""

    def __init__(self, source: Source) -> None:
        self.text = _COMMENT.sub("", source.text) if "c" in source.text or "#" in source.text else source.text
        self._source = Source(source.name, self.text)
        self.words = self.text.split()
        self.taken = 0

    def _position(self, word: int) -> int:
        match = next(islice(re.finditer(r"\S+", self._source.text), word, None), None)
        return match.start() if match else len(self._source.text.rstrip())

    def too_large(self, message: str) -> TooLargeError:
        return TooLargeError(f"{self._source.place(self._position(self.taken - 1))}: {message}")

    def error(self, message: str, word: int | None = None) -> FormatError:
        return self._source.error(self._position(self.taken - 1 if word is None else word), message)

    def take(self, what: str, count: int = 1) -> list[str]:
        self.taken += count
        if self.taken > len(self.words):
            raise self.error(f"the file ends before {what}. Is it cut off?", len(self.words))
        return self.words[self.taken - count : self.taken]

    def integer(self, what: str, *details: int) -> int:
        """`what` has a {} for each detail."""
        word = self.words[self.taken] if self.taken < len(self.words) else self.take(what.format(*details))[0]
        self.taken += 1
        if not (word.isascii() and word.isdigit() and len(word) < 19):
            raise self.error(f"expected {what.format(*details)}, a whole number, but found {word[:40]!r}.")
        return int(word)

    def potentials(self, tables: list[list[str]], first: int) -> Floats:
        """All at once, and table by table only to find a fault. Each follows its size, from the word `first` on."""
        values = floats_of(list(chain.from_iterable(tables)))
        if values is not None and not first_bad_entry(values):
            return values
        for factor, printed in enumerate(tables):
            first, what = first + 1, f"table {factor}"
            try:
                numbers = list(map(float, printed))
            except ValueError as error:
                raise self.error(f"in {what}, {str(error)[:100]}.", first) from None
            if bad := first_bad_entry(np.array(numbers)):
                raise self.error(f"{what} has {bad[1]}.", first + bad[0])
            if word := rounding.first_vanished(numbers, printed):
                raise self.error(f"{word[:40]} in {what} is too small for a float.", first + printed.index(word))
            first += len(printed)
        raise AssertionError("no table has a fault")

    def expect_end(self) -> None:
        if self.taken < len(self.words):
            raise self.error(f"expected the end of the file, but found {self.words[self.taken][:40]!r}.", self.taken)


def parse(source: Source) -> FactorGraph:
    words = _Words(source)
    (kind,) = words.take("the word MARKOV or BAYES")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise words.error(f"expected MARKOV or BAYES, but found {kind[:40]!r}.")
    is_bayes = kind.upper() == "BAYES"
    cardinalities = [_cardinality(words, variable) for variable in range(words.integer("the number of variables"))]
    if sum(cardinalities) > MOST_ENTRIES:
        raise TooLargeError(f"{source.name} declares {sum(cardinalities):,} states; the limit is {MOST_ENTRIES:,}.")
    scopes = [_scope(words, factor, len(cardinalities)) for factor in range(words.integer("the number of functions"))]
    if not is_bayes and _AGRUM_MARKOV.search(source.text):
        scopes = _agrum_scopes(source, scopes)
    shapes, printed, first = [[cardinalities[variable] for variable in scope] for scope in scopes], [], words.taken
    try:
        for factor, expected in enumerate(map(math.prod, shapes)):
            if (size := words.integer("the size of table {}", factor)) != expected:
                raise words.error(f"table {factor} declares {size:,} entries, but its scope has {expected:,}.")
            printed.append(words.take(f"table {factor}", size))
    except FormatError:
        words.potentials(printed, first)  # a stray word in an earlier table has moved all that follows it
        raise
    values = words.potentials(printed, first)
    words.expect_end()

    if is_bayes and _is_agrum_network(source, len(scopes)):
        values = _reversed(values, shapes, axes_kept=1)
    child = [NO_CHILD] * len(scopes)
    if is_bayes and _is_dag(len(cardinalities), scopes):
        rows = _as_conditionals(values, shapes, printed)
        if rows is None and (rows := _as_conditionals(_reversed(values, shapes), shapes, printed)) is not None:
            _require_pgmpy_layout(words, cardinalities, scopes)
        if rows is not None:
            values, child = rows, [scope[-1] for scope in scopes]
    variables = Variables(range(len(cardinalities)), list(map(range, cardinalities)))
    factors = Factors.listed(scopes, [values], child=child)._replace(size=np.array(list(map(len, printed)), np.int64))
    return FactorGraph.from_flat(build(variables, factors))


def _cardinality(words: _Words, variable: int) -> int:
    count = words.integer("the number of states of variable {}", variable)
    if count == 0:
        raise words.error(f"variable {variable} has no states.")
    if count > MAX_STATES:
        raise words.too_large(f"variable {variable} has {count:,} states; the limit is {MAX_STATES:,}.")
    return count


def _scope(words: _Words, factor: int, variable_count: int) -> list[int]:
    arity = words.integer("the size of scope {}", factor)
    if arity > MOST_AXES:
        raise words.too_large(f"scope {factor} has {arity:,} variables; the limit is {MOST_AXES}.")
    scope = [words.integer("a variable of scope {}", factor) for _ in range(arity)]
    if scope and max(scope) >= variable_count:
        raise words.error(f"scope {factor} names variable {max(scope)}, but there are only {variable_count}, from 0.")
    if len(set(scope)) < arity:
        raise words.error(f"scope {factor} names a variable twice.")
    return scope


def _agrum_scopes(source: Source, declared: list[list[int]]) -> list[list[int]]:
    """aGrUM lists a scope in any order. The comment after a table's size has the true one, first variable fastest."""
    noted = [comment.replace(",", " ").split()[::-1] for comment in _AGRUM_TABLE.findall(source.text)]
    if [sorted(scope) for scope in noted] != [sorted(map(str, scope)) for scope in declared]:
        raise FormatError(
            f"{source.name} looks like aGrUM's, but the comments that give its tables' orders do not match its scopes. "
            "Save it again; if the tables do follow the UAI format, remove the '#' comments."
        )
    return [list(map(int, scope)) for scope in noted]


def _is_dag(variable_count: int, scopes: list[list[int]]) -> bool:
    if not (scopes and all(scopes)) or sorted(scope[-1] for scope in scopes) != list(range(variable_count)):
        return False
    try:
        topological_order({scope[-1]: scope[:-1] for scope in scopes})
    except ModelError:
        return False
    return True


def _tables(values: Floats, shapes: list[list[int]]) -> list[Floats]:
    return np.split(values, list(accumulate(map(math.prod, shapes[:-1]))))


def _reversed(values: Floats, shapes: list[list[int]], axes_kept: int = 0) -> Floats:
    """From entries that have each table's first axis changing fastest, after any last ones that are kept."""
    turned = []
    for table, shape in zip(_tables(values, shapes), shapes, strict=True):
        count = max(len(shape) - axes_kept, 0)
        axes = [*reversed(range(count)), *range(count, len(shape))]
        turned.append(table.reshape([shape[axis] for axis in axes]).transpose(axes))
    return np.concatenate(turned, axis=None)


def _as_conditionals(values: Floats, shapes: list[list[int]], printed: list[list[str]]) -> Floats | None:
    """Normalised rows, or none. Many `BAYES` files have evidence folded into their tables, which must stay there."""
    widths = np.array([shape[-1] for shape in shapes]).repeat([math.prod(shape[:-1]) for shape in shapes])
    if (found := rounding.if_faultless(values, widths)) is not None:
        return found
    conditionals = []
    for table, shape, words in zip(_tables(values, shapes), shapes, printed, strict=True):
        if rounding.first_wrong_row(rows := table.reshape(-1, shape[-1]), words) is not None:
            return None
        conditionals.append(rounding.normalised(rows))
    return np.concatenate(conditionals, axis=None)


def _is_agrum_network(source: Source, count: int) -> bool:
    """Whether the first parent changes faster than the others. Only aGrUM's whole layout settles that it does."""
    marked = list(_AGRUM_SCOPE.finditer(source.text, 0, source.text.rfind("#") + 2))
    if not (several := [scope for scope in marked if scope[1] not in ("1", "2")]):
        return False
    if not len(marked) == count == len(_AGRUM_ROWS.findall(source.text)):
        raise source.error(
            several[0].start(), "this file looks in part like aGrUM's, whose tables order the parents against the "
            "UAI format. Save the network again; if the tables do follow the format, remove the '#' comments.",
        )  # fmt: skip
    return True


def _require_pgmpy_layout(words: _Words, cardinalities: list[int], scopes: list[list[int]]) -> None:
    """The sums show that the child is slowest, but not the parents' order. pgmpy also sorts the variables by size."""
    if max(map(len, scopes)) > 2 and cardinalities != sorted(cardinalities, key=str):
        raise words.error(
            "these tables are conditionals only if the child changes slowest, against the UAI format, and nothing "
            "tells the order of the parents. Save the network as BIF.", 0,
        )  # fmt: skip


def parse_evidence(source: Source) -> dict[int, int]:
    """`k variable state ...`, which some files precede with a sample count of 1."""
    words = _Words(source)
    lines = [line.split() for line in words.text.splitlines() if line.strip()]
    are_samples = (
        len(lines) > 2
        and lines[0] == [str(len(lines) - 1)]
        and all(line[0] == str(len(line) // 2) and len(line) % 2 for line in lines[1:])
    )
    if are_samples or (len(words.words) % 2 == 0 and words.integer("the number of observed variables") != 1):
        raise words.error(
            "expected a count k and then k pairs of variable and state. A file with several samples is not "
            "supported: give one at a time.",
            0,
        )
    evidence: dict[int, int] = {}
    for _ in range(words.integer("the number of observed variables")):
        variable, state = words.integer("an observed variable"), words.integer("a state")
        if evidence.setdefault(variable, state) != state:
            raise words.error(f"variable {variable} is observed in two states.")
    words.expect_end()
    return evidence


def parse_query(source: Source) -> list[int]:
    """`k variable ...`: the variables of a marginal MAP question."""
    words = _Words(source)
    variables = [words.integer("a variable") for _ in range(words.integer("the number of variables asked about"))]
    words.expect_end()
    if not variables:
        raise words.error("the file asks about no variable.", 0)
    return variables


def numbering(names: Sequence[Hashable]) -> Sequence[int]:
    """The positions of the names that become 0, 1, ... Names that are already those numbers keep them."""
    if names == (numbers := range(len(names))) or "0" not in map(str, names):
        return numbers
    position = {str(name): at for at, name in enumerate(names)}
    kept = [position.get(str(number), -1) for number in numbers]
    return numbers if -1 in kept else kept


def first_renamed(variables: Variables) -> tuple[Hashable, int] | None:
    """A variable or state that is not its own number, with that number."""
    for names in [variables.names, *variables.states]:
        for number, at in enumerate(numbering(names)):
            if names[at] != number:
                return names[at], number
    return None


def lines(outgoing: Outgoing) -> Iterator[str]:
    """The format and nothing more: solvers do not agree on comments, so names are not hidden in any."""
    model, variables = outgoing.model, outgoing.model.variables
    order = list(numbering(variables.names))
    number_of = list(map(str, sorted(range(len(order)), key=order.__getitem__)))
    reordered = {at: own for at, own in enumerate(map(numbering, variables.states)) if not isinstance(own, range)}
    if example := first_renamed(variables):
        outgoing.notes.append(
            "A UAI file holds no names. Variables and states are numbered from 0 in the model's order, "
            f"so {example[0]!r} will be read back as {example[1]}."
        )

    if outgoing.empty_rows:
        outgoing.notes.append(
            f"A UAI file cannot mark the empty rows of {listing(outgoing.empty_rows)}, which an intervention could "
            "reach. So it holds a Markov network with the same distribution."
        )
    if is_bayes := bool(order) and model.is_directed and not outgoing.empty_rows:
        families = [outgoing.families[variable] for variable in order]
        scopes = [[*family.parents, family.child] for family in families]
        tables = map(outgoing.conditional, families)
    else:
        scopes = [model.scope_of(factor) for factor in range(model.factor_count)]
        tables = map(outgoing.table, range(model.factor_count))
    yield "BAYES" if is_bayes else "MARKOV"
    yield f"{len(order)}\n{' '.join(map(str, variables.cardinalities[order].tolist()))}\n{len(scopes)}"
    for scope in scopes:
        yield " ".join([str(len(scope)), *map(number_of.__getitem__, scope)])
    for scope, table in zip(scopes, tables, strict=True):
        for axis, variable in enumerate(scope) if reordered else ():
            if variable in reordered:
                table = table.take(reordered[variable], axis)
        yield f"\n{table.size}\n{printed_rows(table)}"
