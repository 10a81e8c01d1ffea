"""Writing DOT. The names of nodes and attributes are our own, and users' text comes only as a label's markup."""

from collections.abc import Iterable, Mapping

from .text import Markup, for_graphviz


def html_label(markup: Markup) -> str:
    return f"<{markup}>" if markup.strip() else ""


def escaped(text: str) -> str:
    """Any text as a value, such as a file's path. Ours, like numbers and colours, need no escapes."""
    return text.replace("\\", "\\\\").replace('"', '\\"')


def statement(subject: str, values: Mapping[str, str]) -> str:
    """About a node, an edge, or with `graph`, `node` or `edge`, all that follow. A label comes from `html_label`."""
    pairs = [f"{key}={value}" if key == "label" and value else f'{key}="{value}"' for key, value in values.items()]
    return f"\t{subject} [{' '.join(pairs)}]\n"


def digraph(statements: Iterable[str]) -> str:
    """It names its encoding first, since pygraphviz believes the first charset="..." that it sees, even in a label."""
    return for_graphviz(f'digraph figure {{\n\tcharset="UTF-8"\n{"".join(statements)}}}\n')
