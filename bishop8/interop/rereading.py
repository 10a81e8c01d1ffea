"""A pgmpy network can be edited in place, so every call reads it whole. If it is as it was, so is its snapshot."""

import marshal
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import ref

from pgmpy.factors.discrete import TabularCPD

from ..model.flat.model import FlatModel
from ..runtime.recent import Recent


class _Kept(NamedTuple):
    watcher: ref[Any]  # forgets the entry when the network goes, before another can have its id
    is_worth_keeping: bool
    contents: Any = None
    snapshot: Any = None


kept_snapshots = Recent(32_000_000)  # by a network's id, within so many bytes
_MOST_ENTRIES = 500_000
_BYTES_PER_NETWORK, _BYTES_PER_NODE, _BYTES_PER_ENTRY = 10_000, 1_000, 16


def reread(network: Any, convert: Callable[[Any], FlatModel]) -> FlatModel:
    """`convert(network)`. Most networks are asked once or very often, so contents are kept from the second call."""
    if (kept := kept_snapshots.get(key := id(network))) is None:
        flat, watcher = convert(network), ref(network, partial(kept_snapshots.pop, key))
        kept_snapshots.keep(key, _Kept(watcher, len(flat.values) <= _MOST_ENTRIES), _BYTES_PER_NETWORK)
        return flat
    if not kept.is_worth_keeping or (contents := _contents(network)) is None:
        return convert(network)
    if contents == kept.contents:
        return kept.snapshot
    flat = convert(network)
    size = _BYTES_PER_NODE * flat.factor_count + _BYTES_PER_ENTRY * len(flat.values) + 2 * len(contents[0])
    if len(flat.values) <= _MOST_ENTRIES:
        kept_snapshots.keep(key, _Kept(kept.watcher, True, contents, flat), _BYTES_PER_NETWORK + size)
    return flat


def _contents(network: Any) -> tuple[bytes, list[Any]] | None:
    """All that a snapshot is made from, or None if some of it is not plain data.

    Unlike `==`, marshal tells 1 from True. Its version 2 does not note which objects are shared.
    """
    cpds = network.cpds
    if set(map(type, cpds)) != {TabularCPD}:
        return None
    try:
        names = [(cpd.variable, cpd.variables, cpd.state_names) for cpd in cpds]
        tables = [((table := cpd.values).tobytes(), table.shape, table.dtype) for cpd in cpds]
        return marshal.dumps((names, network.graph, network._node, network._adj), 2), tables
    except (AttributeError, ValueError):
        return None
