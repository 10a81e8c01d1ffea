"""`Model`: what every kind of model has; and the one conversion from any model to the form that the engines read."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cache
from typing import Any, Self

from ..errors import ModelError
from ..runtime.wording import suggestion
from .documentation import UNDOCUMENTED, Documentation, attach, documentation_of
from .flat.model import FlatModel, Snapshot
from .names import is_hashable


class _NoNodeError(ModelError, KeyError):
    __str__ = ModelError.__str__


class Nodes(Mapping[Hashable, dict[str, Any]]):
    """Each node's attributes, as on a networkx graph. A node gets its dict when it is first asked for."""

    def __init__(self, model: "Model") -> None:
        self._model = model

    def __contains__(self, name: object) -> bool:
        return is_hashable(name) and self._model._has_node(name)

    def __getitem__(self, name: Hashable) -> dict[str, Any]:
        if name not in self:
            raise _NoNodeError(f"The model has no node {name!r}.{suggestion(name, list(self))}")
        return self._model._editable()[1].setdefault(name, {})

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._model._node_names())

    def __len__(self) -> int:
        return len(self._model._node_names())

    def __repr__(self) -> str:
        return f"<{len(self):,} nodes of {self._model!r}>"


class Model:
    """The base of our own kinds of model, which need no pgmpy."""

    origin = ""  # the file or the example that it came from, by which a report names a model with no title
    _documentation = UNDOCUMENTED
    _attributes: tuple[dict[str, Any], dict[Hashable, dict[str, Any]]] | None = None  # of the graph, and by node

    def snapshot(self) -> Snapshot:
        """The model as it is now. Later edits do not change that."""
        raise NotImplementedError

    def copy(self) -> Self:
        """A model that can be edited without changing this one."""
        other = self._copy()
        other._attributes, other.origin = deepcopy(self._attributes), self.origin
        return other

    __copy__ = copy

    @property
    def nodes(self) -> Nodes:
        """Each node's `title`, `description`, `position`, `state_labels` and `state_values`, to read or to change."""
        return Nodes(self)

    @property
    def graph(self) -> dict[str, Any]:
        """The whole model's `title`, `description` and `saved_findings`, to read or to change."""
        return self._editable()[0]

    def _copy(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def _node_names(self) -> Collection[Hashable]:
        raise NotImplementedError

    def _has_node(self, name: Hashable) -> bool:
        return name in self._node_names()

    def _editable(self) -> tuple[dict[str, Any], dict[Hashable, dict[str, Any]]]:
        if self._attributes is None:
            self._attributes = {}, {name: {} for name in self._documentation.nodes}
            attach(self._documentation, *self._attributes)
        return self._attributes

    def _documented(self) -> Documentation:
        """The documentation with the user's edits. It is the same object for as long as there are no new ones."""
        if self._attributes is not None:
            old, new = self._documentation, documentation_of(self._attributes[0], self._attributes[1].items())
            new = new._replace(unread=old.unread, empty_rows=old.empty_rows)
            with suppress(ValueError):  # from comparing two saved findings that are arrays
                if new == old:
                    return old
            self._documentation = new
        return self._documentation


def with_origin(model: Any, origin: str) -> Any:
    """A model that was just made, ours or pgmpy's, with the name that it goes by."""
    model.origin = origin
    return model


def snapshot(model: Any) -> Snapshot:
    """Any model in our own form. pgmpy is loaded only for one that is not ours already."""
    if isinstance(model, Model):
        return model.snapshot()
    if isinstance(model, FlatModel):
        return model
    return _importing().imported(model)


@cache
def _importing() -> Any:
    """An import statement would take a twentieth of a small query, every time."""
    from ..interop import importing

    return importing


def as_written(model: Any) -> FlatModel:
    """Any model that does not repeat in time, as flat arrays. They lack the conditionals of its open formulas."""
    return snapshot(model).flat()


def as_given(model: Any) -> FlatModel:
    """The same with every conditional, or an error if a formula has no exact one."""
    if not (flat := as_written(model)).open_formulas:
        return flat
    from .formulas.networks import exact_network

    return exact_network(flat)


def as_pgmpy(model: FlatModel, kind: str | None = None) -> Any:
    """The way back across that border."""
    from ..interop.exporting import export

    return export(model, kind)
