"""A whole `.b8` file: the kind of model, the model, what learning left, and pgmpy's outline."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import Bishop8Error, FormatError, MissingFileError, TooLargeError
from ...model.base import Model
from ...model.chain import Chain
from ...model.decision_network import DecisionNetwork
from ...model.documentation import UNDOCUMENTED, Documentation
from ...model.factor_graph import FactorGraph
from ...model.flat.decisions import FlatDecisions
from ...model.flat.dynamic import DynamicNetwork
from ...model.flat.model import FlatModel
from ...model.gaussian_network import GaussianNetwork
from ...model.temporal import Temporal
from ...results.summary import Summary
from ...runtime.arrays import Floats
from ...runtime.collector import without_cycle_collection
from ..files import PathLike, within_memory
from ..output import new_content
from . import checks, in_time, parts  # noqa: F401 - it registers its record
from .archive import Packing, Unpacking, require
from .records import codec
from .saved import Outline, Saved, check_name

# What Python and numpy raise when a value is not of the type or shape that its place calls for.
_MISFITS = TypeError, ValueError, LookupError, AttributeError, ArithmeticError, NotImplementedError, OSError


class _Chain(NamedTuple):
    unary: Floats
    pairwise: Floats
    log: bool = False
    documentation: Documentation = UNDOCUMENTED


# The record that is saved for each class. A subclass comes before its base.
_KINDS: dict[Any, Any] = {
    Chain: _Chain, Temporal: DynamicNetwork, DecisionNetwork: FlatModel, GaussianNetwork: FlatModel,
    FactorGraph: FlatModel,
}  # fmt: skip


def _posterior_class() -> Any:
    from ...learning.parameters.dirichlet import DirichletPosterior  # needs pandas, which other files do not

    return DirichletPosterior


def _document(saved: Saved, arrays: Packing) -> dict[str, Any]:
    kind, model = next(each for each in _KINDS if isinstance(saved.model, each)), saved.model.snapshot()
    record: Any = model
    if isinstance(model, Chain):
        pairwise = model.pairwise[0] if len(model.pairwise) == 1 else model.pairwise
        record = _Chain(model.unary, pairwise, model.log, parts.tidied(model.variables.documentation))
    document = {"kind": kind.__name__, "model": codec(_KINDS[kind]).save(record, arrays)}
    if isinstance(model, FlatModel) and model.posterior is not None:
        document["posterior"] = codec(_posterior_class()).save(model.posterior, arrays)
    if isinstance(model, FlatModel) and model.summary is not None:
        document["summary"] = codec(Summary).save(model.summary, arrays)
    if saved.pgmpy is not None:
        document["pgmpy"] = codec(Outline).save(saved.pgmpy, arrays)
    return document


def _saved(arrays: Unpacking) -> Saved:
    document = arrays.document
    kind = {each.__name__: each for each in _KINDS}.get(document.pop("kind", None))
    require(kind, "its kind of model is unknown. If a later bishop8 wrote the file, upgrade")
    record, model = codec(_KINDS[kind]).load(document.pop("model", None), arrays), Model()
    if kind is Chain:
        checks.documentation(record.documentation)
        model = Chain(record.unary, record.pairwise, log=record.log)
        model._documentation = record.documentation
    elif kind is Temporal:
        checks.dynamic(record)
        model = Temporal(record)
    else:
        require(isinstance(record, FlatDecisions) == (kind is DecisionNetwork), "its decisions do not suit its kind")
        if "posterior" in document:
            record.posterior = codec(_posterior_class()).load(document.pop("posterior"), arrays)
            checks.posterior(record.posterior)
        record.summary = codec(Summary | None).load(document.pop("summary", None), arrays)
        model = kind.from_flat(record)  # type: ignore[union-attr]
    outline = codec(Outline | None).load(document.pop("pgmpy", None), arrays)
    if document:
        raise FormatError(f"the part {min(document)[:40]!r} is unknown. If a later bishop8 wrote the file, upgrade.")
    return Saved(model, outline)


def write_saved(saved: Saved, path: Path) -> None:
    check_name(path)
    with new_content(path) as stream, within_memory(path), without_cycle_collection():
        try:
            (arrays := Packing()).write(_document(saved, arrays), stream)
        except TooLargeError as error:
            raise TooLargeError(f"Cannot write {path}: {error}") from None
        except ValueError as error:  # ours, or an integer with more digits than Python will print
            raise FormatError(f"Cannot write {path}: {error}") from None


def read_saved(path: Path) -> Saved:
    check_name(path)
    with within_memory(path), without_cycle_collection(), blaming(path):
        return _saved(Unpacking(path))


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Whatever goes wrong in making a model from a file is a fault of that file."""
    try:
        yield
    except MissingFileError:
        raise
    except Bishop8Error as error:
        kind = TooLargeError if isinstance(error, TooLargeError) else FormatError
        raise kind(f"Cannot read {path}: {error}") from None
    except _MISFITS as error:
        raise FormatError(f"Cannot read {path}: it is damaged ({type(error).__name__}: {str(error)[:200]}).") from error
