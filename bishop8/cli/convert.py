"""`bishop8 convert`."""

from pathlib import Path
from typing import Annotated

import typer

from ..runtime.wording import columns, listing
from . import options
from .loading import importing
from .terminal import note, showing_progress


def convert(
    model: options.Model,
    out: Annotated[
        Path, typer.Argument(metavar="OUT", help="A .b8, .bif, .net, .xdsl, .dne, .xml, .uai or .xlsx file.")
    ],
    encoding: options.Encoding = None,
) -> None:
    """Write a model in another format, and list whatever is left behind.

    A UAI file holds no names, so the key to its numbers is printed.
    """
    with importing():
        from ..formats import files, writing
        from ..formats.networks import uai
        from . import inputs

    writing.check_writable_format(out)
    with showing_progress():
        flat = (saved := inputs.load_saved(model, encoding)).model.snapshot()
        notes = writing.write_file(saved, out) + writing.learning_notes(flat, out)
    if unread := flat.variables.documentation.unread:
        notes.append(f"Left behind, since bishop8 does not read them: {listing(unread, 40, quote=False)}.")
    for change in notes:
        note(change)
    if files.extension(out) == ".uai" and uai.first_renamed(flat.variables):
        key: list[tuple[object, ...]] = [("Number", "Variable", "States")]
        for number, at in enumerate(uai.numbering(flat.variables.names)):
            states = flat.variables.states[at]
            numbered = (f"{n}={states[state]}" for n, state in enumerate(uai.numbering(states)))
            key.append((number, flat.variables.names[at], ", ".join(numbered)))
        print(columns(key, right=[0]))
