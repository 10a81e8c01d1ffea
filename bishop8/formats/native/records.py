"""Records as JSON objects, by their annotations. So a new field needs no code here, and each is read as its own type.

A field that has its default is left out, so that a file which uses nothing new opens in older releases.
"""

import dataclasses
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import Enum
from functools import cache
from numbers import Real
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

from ...errors import FormatError
from .archive import Packing, Unpacking, require
from .values import decoded, encoded


class Codec(NamedTuple):
    save: Callable[[Any, Packing], Any]
    load: Callable[[Any, Unpacking], Any]


# For a class that is not saved as its own fields: the record that stands for it, the way there, and the way back.
STAND_INS: dict[type, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {}


@cache
def codec(hint: Any) -> Codec:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint in STAND_INS:
        record, there, back = STAND_INS[hint]
        save, load = codec(record)
        return Codec(lambda value, arrays: save(there(value), arrays), lambda value, arrays: back(load(value, arrays)))
    if hint in (Any, object):
        return Codec(encoded, decoded)
    if hint == tuple[Hashable, ...]:  # all at once, since a model may have millions of names
        return Codec(lambda value, arrays: encoded(list(value), arrays, -1), _names)
    if hint is Hashable:
        return Codec(encoded, _name)
    if origin is np.ndarray or hint in (str, int, float, bool, bytes):
        return _single(origin, origin)
    if origin in (Union, UnionType):
        if len(arguments) > 2 or NoneType not in arguments:
            return _single(tuple(Real if each is float else each for each in arguments), None)
        return _optional(codec(next(each for each in arguments if each is not NoneType)))
    if origin in (dict, Mapping):
        return _pairs(*arguments)
    if origin is tuple and arguments[-1] is not ...:
        return _fixed(list(map(codec, arguments)))
    if origin in (tuple, list, Sequence):
        return _several(codec(arguments[0]), list if origin is list else tuple)
    if issubclass(hint, Enum):
        return Codec(lambda value, _: value.name.lower(), lambda value, _: hint[value.upper()])
    return _record(hint)


def _name(value: Any, arrays: Unpacking) -> Hashable:
    hash(name := decoded(value, arrays))
    return name


def _names(value: Any, arrays: Unpacking) -> tuple[Hashable, ...]:
    hash(names := tuple(decoded(_listed(value), arrays, -1)))
    return names


def _unexpected(value: Any) -> FormatError:
    return FormatError(f"a {type(value).__name__} stands where something else belongs.")


def _single(kinds: Any, exactly: Any) -> Codec:
    convert = np.asarray if exactly is np.ndarray else exactly or (lambda value: value)

    def load(value: Any, arrays: Unpacking) -> Any:
        if not isinstance(found := decoded(value, arrays), kinds) or (kinds is int and isinstance(found, bool)):
            raise _unexpected(found)
        return found

    return Codec(lambda value, arrays: encoded(convert(value), arrays), load)


def _optional(inner: Codec) -> Codec:
    return Codec(
        lambda value, arrays: None if value is None else inner.save(value, arrays),
        lambda value, arrays: None if value is None else inner.load(value, arrays),
    )


def _listed(value: Any) -> list[Any]:
    if type(value) is not list:
        raise _unexpected(value)
    return value


def _several(item: Codec, kind: type) -> Codec:
    return Codec(
        lambda value, arrays: [item.save(each, arrays) for each in value],
        lambda value, arrays: kind([item.load(each, arrays) for each in _listed(value)]),
    )


def _fixed(items: list[Codec]) -> Codec:
    return Codec(
        lambda value, arrays: [item.save(each, arrays) for item, each in zip(items, value, strict=True)],
        lambda value, arrays: tuple(item.load(each, arrays) for item, each in zip(items, _listed(value), strict=True)),
    )


def _pairs(key: Any, item: Any) -> Codec:
    """A list of [key, value], since a key need not be text."""
    pairs = _several(_fixed([codec(int if key is int else Hashable), codec(item)]), list)

    def load(value: Any, arrays: Unpacking) -> dict[Any, Any]:
        require(len(found := dict(pairs.load(value, arrays))) == len(value), "a name is listed twice")
        return found

    return Codec(lambda value, arrays: pairs.save(value.items(), arrays), load)


def _is_default(value: Any, default: Any) -> bool:
    if default is inspect.Parameter.empty:
        return False
    if isinstance(default, dict | tuple | Mapping) and not default:
        return len(value) == 0
    return value is default or (type(value) is type(default) and type(value) is not np.ndarray and value == default)


def _record(kind: type) -> Codec:
    """A named tuple or a dataclass. A function among its fields is not saved."""
    assert dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"), kind
    hints, parameters = get_type_hints(kind), inspect.signature(kind).parameters
    fields = {
        name.removeprefix("_"): (name, codec(hints[name]), each.default)
        for name, each in parameters.items() if get_origin(hints[name]) is not Callable
    }  # fmt: skip
    needed = {key for key, (_, _, default) in fields.items() if default is inspect.Parameter.empty}

    def save(value: Any, arrays: Packing) -> dict[str, Any]:
        return {
            key: item.save(own, arrays)
            for key, (name, item, default) in fields.items() if not _is_default(own := getattr(value, name), default)
        }  # fmt: skip

    def load(value: Any, arrays: Unpacking) -> Any:
        if type(value) is not dict:
            raise _unexpected(value)
        if unknown := value.keys() - fields.keys():
            raise FormatError(
                f"the field {min(unknown)[:40]!r} is unknown. If a later bishop8 wrote the file, upgrade."
            )
        if lacking := needed - value.keys():
            raise FormatError(f"the field {min(lacking)!r} is missing.")
        return kind(**{fields[key][0]: fields[key][1].load(each, arrays) for key, each in value.items()})

    return Codec(save, load)
