"""Choosing a writer by a file's extension."""

import gzip
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from ..errors import FormatError, ModelError
from ..model.evidence import require_inputs
from ..model.families.forms import MOST_FREE
from ..model.flat.decisions import FlatDecisions
from ..model.flat.dynamic import DynamicNetwork
from ..model.flat.model import FlatModel, Snapshot
from . import files
from .files import PathLike, as_path, extension, is_zipped, known_extension
from .native.saved import EXTENSION, Saved, check_name
from .networks import bif, dne_out, net, uai, xdsl, xmlbif
from .networks.outgoing import Outgoing
from .networks.outgoing_decisions import OutgoingDecisions
from .output import new_content

_WRITERS = {".bif": bif.lines, ".net": net.lines, ".uai": uai.lines, ".xdsl": xdsl.lines}
_WRITERS |= dict.fromkeys(files.XMLBIF_EXTENSIONS, xmlbif.lines) | dict.fromkeys(files.DNE_EXTENSIONS, dne_out.lines)
_PIECE = 1 << 16
_WHOLE = f"A {EXTENSION} file holds any model whole."
_TIES = f"Left behind, since this format gives each factor a table of its own: ties. {_WHOLE}"
_FORMULAS = f"Left behind, since this format holds what they come to: the texts of the formulas. {_WHOLE}"


def check_writable_format(path: PathLike) -> str:
    """Its extension. An unknown one is refused, so that a command can do so before its long work."""
    if (kind := extension(path := as_path(path))) in _WRITERS:
        return kind
    known = [EXTENSION, *_WRITERS, files.WORKBOOK]
    if kind in (".dsc", ".oobn", ".pgmx", ".neta"):
        raise FormatError(f"Cannot write {path}: a {kind} file is not written. Use {', '.join(known)}.")
    known_extension(path, known)
    check_name(path)
    return kind


def write_file(saved: Saved, path: PathLike) -> list[str]:
    """Write a file whole or not at all. Returns a sentence for each thing that the format changed: show them."""
    if (kind := check_writable_format(path := as_path(path))) == EXTENSION:
        from .native.file import write_saved

        write_saved(saved, path)
        return []
    model = saved.model.snapshot()
    with new_content(path) as stream:
        try:
            outgoing = _outgoing(model, kind)
            if kind == files.WORKBOOK:
                from .workbooks.writing import write_workbook

                write_workbook(outgoing, stream)
            elif is_zipped(path):
                # With no name and no time in the header, equal models give equal files.
                with gzip.GzipFile("", "wb", 6, stream, 0) as zipped:
                    _write_lines(_WRITERS[kind](outgoing), zipped)
            else:
                _write_lines(_WRITERS[kind](outgoing), stream)
        except (FormatError, ModelError) as error:
            raise FormatError(f"Cannot write {path}: {error} {_WHOLE}") from None
    return outgoing.all_notes() + [_TIES] * _has_ties(outgoing.model) + [_FORMULAS] * bool(outgoing.model.formulas)


def learning_notes(model: Snapshot, path: PathLike) -> list[str]:
    """What a format drops of a fit. Every fitted network has a posterior, so only the command says this."""
    lost = [part for part in ("posterior", "summary") if getattr(model, part, None) is not None]
    if extension(as_path(path)) == EXTENSION or not lost:
        return []
    return [
        f"Left behind, since this format has no place for what learning left: the {' and the '.join(lost)}. {_WHOLE}"
    ]


def _outgoing(snapshot: Snapshot, kind: str) -> Outgoing:
    if isinstance(snapshot, DynamicNetwork):
        raise FormatError("this format is written without time steps, and the model is a dynamic network.")
    if opened := snapshot.flat().open_formulas:
        if kind == ".xdsl" and not isinstance(snapshot, FlatDecisions):
            from .networks.outgoing_formulas import OutgoingFormulas

            return OutgoingFormulas(snapshot.flat())
        raise FormatError(
            f"this format cannot hold the formula of {next(iter(opened))!r}. Write the network that discretise gives."
        )
    if snapshot.reals.scales:
        raise FormatError(
            "this format has no place for the scales on which the numbers were learnt. "
            "Write the network that discretise gives."
        )
    if snapshot.reals and kind not in (".net", ".xdsl"):
        raise FormatError("this format holds only variables with states, and the model has numbers. Use .net or .xdsl.")
    if (model := snapshot.flat()).variables.documentation.empty_rows:
        from ..inference.exact.questions.empty_rows import require_filled  # loads the engine

        require_filled(model, with_utilities=True)
    if isinstance(model, FlatDecisions) and (model.knows or model.utilities):
        return OutgoingDecisions(model, kind)
    require_inputs(model)
    return Outgoing(model)


def _has_ties(model: FlatModel) -> bool:
    """Whether a fit has tied numbers, and the next would keep them equal. A repeated table alone is no tie."""
    if any(node.tie is not None for node in model.reals.nodes.values()):
        return True
    if model.posterior is None:
        return False
    tables = model.posterior.model().tables  # as fitted: pgmpy gives each variable a copy
    sharers = np.bincount(tables.of_factor, minlength=len(tables.form))[MOST_FREE[tables.form] > 0]
    return bool((sharers > 1).any())


def _write_lines(lines: Iterable[str], stream: BinaryIO | gzip.GzipFile) -> None:
    """Many at a time, which saves calls to the system."""
    piece, waiting, size = [], 0, 0
    for line in lines:
        piece.append(line)
        if (waiting := waiting + len(line)) > _PIECE:
            files.check_written(size := size + stream.write("\n".join([*piece, ""]).encode()))
            piece, waiting = [], 0
    files.check_written(size + stream.write("\n".join([*piece, ""]).encode()))
