"""What is worked out from a snapshot lasts as long as that does. An edit makes a new one, so nothing goes stale."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from .model import FlatModel

Made = TypeVar("Made")

_kept: WeakKeyDictionary[FlatModel, dict[Callable[..., Any], Any]] = WeakKeyDictionary()


def kept(model: FlatModel, make: Callable[[FlatModel], Made]) -> Made:
    """`make(model)`, made once. It must not refer to the model, which could then never be freed."""
    if (own := _kept.get(model)) is None:
        own = _kept[model] = {}
    if make not in own:
        own[make] = make(model)
    return own[make]
