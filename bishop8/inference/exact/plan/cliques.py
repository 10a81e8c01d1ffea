"""A join tree as the book draws it (8.4.6): maximal cliques, linked by their separators."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ....errors import TooLargeError
from ....graphs.ordering import Elimination
from ....model.flat.arrays import NO_CHILD, Shapes
from ....model.flat.model import FlatModel
from ....model.variables import starts_of
from ....runtime.wording import listing
from ..kernels.records import NONE
from .planning import tree_of_shapes
from .tree import JoinTree, Question


@dataclass(frozen=True)
class CliqueTree:
    """A forest with the running intersection property."""

    cliques: list[list[int]]
    steps: list[int]  # for each clique, the step that is over all its variables
    edges: list[tuple[int, int]]  # (child, parent), from the leaves in
    messages: list[int]  # for each edge, the table that crosses it inward
    home: dict[int, int]  # for each factor that has a variable, the clique that multiplies it in

    @property
    def roots(self) -> list[int]:
        return sorted(set(range(len(self.cliques))).difference(child for child, _ in self.edges))


def clique_tree(tree: JoinTree) -> CliqueTree:
    """Merge each step into a neighbour that contains it."""
    count, tables = tree.counts.eliminating_steps, tree.tables
    members: list[set[int]] = []
    merged_into, axes = list(range(count)), tree.arrays.axes[: tree.counts.axes].tolist()
    producers, factors = tables["producer"].tolist(), tables["factor"].tolist()
    starts, lengths = tables["axis_start"].tolist(), tables["axis_count"].tolist()
    links, homes = [], {}

    def clique_of(step: int) -> int:
        while merged_into[step] != step:
            merged_into[step] = merged_into[merged_into[step]]
            step = merged_into[step]
        return step

    for step, (left, right, _, _, _) in enumerate(tree.steps[:count].tolist()):
        both = axes[starts[left] : starts[left] + lengths[left]] + axes[starts[right] : starts[right] + lengths[right]]
        members.append(set(both))
        for table in left, right:
            if factors[table] != NONE:
                homes[factors[table]] = step
            if producers[table] == NONE:
                continue
            # The table's variables lie in both cliques, so one that has no more of them lies in the other.
            sender, receiver = clique_of(producers[table]), clique_of(step)
            if len(members[receiver]) == lengths[table]:
                merged_into[receiver] = sender
            elif len(members[sender]) == lengths[table]:
                merged_into[sender] = receiver
            else:
                links.append((sender, receiver, table))
    place = {step: at for at, step in enumerate([step for step, into in enumerate(merged_into) if step == into])}
    clique = [place[step if step == into else clique_of(into)] for step, into in enumerate(merged_into)]
    return CliqueTree(
        [sorted(members[step]) for step in place], list(place),
        [(clique[child], clique[parent]) for child, parent, _ in links], [table for _, _, table in links],
        {factor: clique[step] for factor, step in homes.items()},
    )  # fmt: skip


def whole_tree(model: FlatModel) -> JoinTree:
    """The tree that runs when there is no evidence, with every message, and each structured factor in one piece."""
    everyone = np.ones(len(model.variables), bool)
    question = Question(~everyone, marginals=everyone, keep_messages=True, keep_constants=True)
    # Cliques need no memory, so the search does not give up on a tree that could never run.
    tree = tree_of_shapes(model.shapes, question, np.zeros(model.factor_count, bool), memory_limit=np.inf)
    if not tree.elimination.finished:
        clique = tree.cost.named(model.variables).largest_clique
        raise TooLargeError(
            f"The model is too wide to triangulate: it has a clique of {len(clique)} variables or more, "
            f"among them {listing(clique)}."
        )
    return tree


def eliminated(links: Iterable[Sequence[int]], order: Sequence[int]) -> CliqueTree:
    """The cliques of a graph whose nodes 0, 1, ... are eliminated strictly in this order, as in a textbook."""
    rank, scopes = np.argsort(order), [[node] for node in range(len(order))]
    for a, b in links:
        first, second = (a, b) if rank[a] < rank[b] else (b, a)
        scopes[first].append(second)
    scope = np.array([node for scope in scopes for node in scope], np.int64)
    sizes = np.array([len(scope) for scope in scopes], np.int64)
    shapes = Shapes(np.full(len(order), 2), starts_of(sizes), scope, np.full(len(order), NO_CHILD))
    found = Elimination(np.array(order, np.int64), 0.0, scope[:0], 0.0, 0, True)
    # With a stage to itself, no node is summed out before its turn.
    return clique_tree(JoinTree(shapes, Question(sizes < 0), 2 * rank, sizes > 0, found))
