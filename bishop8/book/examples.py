"""Models by name, with no download."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..api.models import to_pgmpy
from ..errors import ModelError
from ..formats.reading import read_graph
from ..model.acyclic import parents_first
from ..model.base import Model, with_origin
from ..model.factor_graph import FactorGraph
from ..model.gaussian_network import GaussianNetwork
from ..runtime.wording import suggestion

_NO_NETWORKS = " Networks such as alarm come with pgmpy, and none is installed. Run: pip install 'pgmpy==1.1.2'."


def _shipped_networks() -> dict[str, str]:
    """Their paths, by name."""
    spec = find_spec("pgmpy")  # finds the folder without paying for the import
    folder = os.path.join(os.path.dirname(str(spec.origin)), "utils", "example_models", "") if spec else ""
    files = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    endings = ".bif.gz", ".json"
    return {file.removesuffix(end): folder + file for end in endings for file in files if file.endswith(end)}


def _builders() -> dict[str, Any]:
    from .models import BUILDERS  # needs networkx, which the shipped networks do not

    return BUILDERS


def example_names() -> list[str]:
    """The names that `example` knows: pgmpy's discrete networks, its Gaussian ones, then the chapter's."""
    return [*_shipped_networks(), *_builders()]


def _unknown(name: str) -> ModelError:
    hint = suggestion(name, example_names()) if _shipped_networks() else _NO_NETWORKS
    return ModelError(f"There is no example {name!r}.{hint} The examples are {', '.join(example_names())}.")


def _gaussian_network(path: Path) -> GaussianNetwork:
    """From the JSON in which pgmpy keeps bnlearn's networks."""
    network, cpds = GaussianNetwork(), (content := json.loads(path.read_text("utf-8")))["cpds"]
    for name in parents_first({name: cpds[name]["parents"] for name in content["nodes"]}):
        weights = {parent: cpds[name]["coefficients"][parent][0] for parent in cpds[name]["parents"]}
        network.add_node(name, weights, cpds[name]["coefficients"]["(Intercept)"][0], cpds[name]["variance"][0])
    return network


def example_model(name: str) -> Model:
    """An example in our own form, if it is a model and not a bare graph or a distribution."""
    if not isinstance(model := example(name, pgmpy=False), Model):
        raise ModelError(
            f"The example {name!r} is not a model with tables. Use it from Python, with example({name!r})."
        )
    return model


def example_graph(name: str) -> FactorGraph:
    """A discrete example in our own form."""
    if not isinstance(model := example(name, pgmpy=False), FactorGraph) or model.flat().reals:
        raise ModelError(f"The example {name!r} is not a discrete model. Use it from Python, with example({name!r}).")
    return model


def example(name: str, *, pgmpy: bool = True) -> Any:
    """A network that ships in pgmpy's wheel, or one of the models in `book`. Nothing is downloaded.

    With `pgmpy=False` it is of our own class, and pgmpy is not imported.

    >>> len(example("alarm").nodes), example("asia", pgmpy=False)
    (37, <FactorGraph: 8 variables, 8 factors>)
    """
    if (path := _shipped_networks().get(own := str(name).lower())) is None:
        if own not in _builders():
            raise _unknown(name)
        built = _builders()[own][bool(pgmpy)]()
        return with_origin(built, own) if hasattr(built, "__dict__") else built
    model = read_graph(path) if path.endswith(".gz") else _gaussian_network(Path(path))
    return with_origin(to_pgmpy(model) if pgmpy else model, own)
