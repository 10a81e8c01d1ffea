"""OpenMarkov's ProbModelXML: Bayesian networks and influence diagrams that are made of tables.

A potential lists its child first, and its first variable changes fastest.
"""

import html
import math
import re
from collections.abc import Mapping
from functools import reduce
from itertools import filterfalse, pairwise
from xml.etree.ElementTree import Element

import numpy as np

from ...model.factor_graph import FactorGraph
from ...model.intervals import Interval
from ...model.numerals import plain_number
from ...runtime.arrays import Floats
from .annotations import point
from .assembly import NetworkBuilder
from .markup import Document, children, text_in, within
from .utility_algebra import Algebra, Sum
from .utility_nodes import total_of

_NETWORKS = "BayesianNetwork", "InfluenceDiagram"
_TABLES, _UTILITY_TABLES = ("Table", "ProbTable"), ("Exact", "TableDelta")  # by the names of each version
_COMBINATIONS = "Sum", "Product"
_PARAGRAPH, _TAG = re.compile(r"</p>|<br\s*+/?>", re.IGNORECASE), re.compile(r"<[^<>]*+>")
_READ = {
    "probmodelxml", "probnet", "comment", "variables", "variable", "coordinates", "states", "state", "thresholds",
    "threshold", "links", "link", "potentials", "potential", "values", "utilityvariable", "evidence", "evidencecase",
    "finding", "policies",
}  # fmt: skip


def parse(name: str, content: bytes) -> FactorGraph:
    document = Document(name, content, "ProbModelXML")
    builder = NetworkBuilder(document.place)
    if len(networks := document.root.findall("probnet")) != 1:
        raise document.error(document.root, f"expected one <ProbNet>, found {len(networks)}.")
    (network,) = networks
    if (kind := network.get("type", "")) not in _NETWORKS:
        raise document.error(network, f"a network of the type {kind[:40]!r} is not supported, only {_NETWORKS}.")
    builder.annotations.describe_network(description=_comment(network))
    builder.annotations.pass_over(document.tags_beside(_READ))
    roles: dict[str, dict[str, Element]] = {"chance": {}, "decision": {}, "utility": {}}
    for variable in within(network, "variables", "variable"):
        _declare(document, builder, variable, roles)
    scales = _scales(document, roles["utility"])
    parents = _linked_parents(document, network)
    potentials = within(network, "potentials", "potential")
    policies = [each for owner in (document.root, network) for group in owner.findall("policies") for each in group]
    policies += [each for each in potentials if _is_policy(each)]
    _add_decisions(document, builder, roles, parents, policies)
    utilities: dict[str, Element] = {}
    for potential in filterfalse(_is_policy, potentials):
        child, *given = _family(potential)
        if child not in roles["utility"]:
            builder.add_table(potential, child, given, *_table(document, builder, potential, is_utility=False))
        elif utilities.setdefault(child, potential) is not potential:
            raise document.error(potential, f"the utility {child!r} has two tables.")
    for utility, variable in roles["utility"].items():
        if utility not in utilities:
            raise document.error(variable, f"there is no table for {utility!r}.")
    _add_utilities(document, builder, utilities, scales)
    for number, case in enumerate(within(document.root, "evidence", "evidencecase"), 1):
        for finding in case:
            found = _finding(document, builder, finding)
            builder.annotations.add_finding(finding.get("variable", ""), found, str(number))
    return builder.finish(network)


def _name(element: Element) -> str:
    return element.get("name", "")


def _comment(element: Element) -> str:
    """OpenMarkov's editor saves each as a page of HTML."""
    text = "\n".join(text_in(comment) for comment in element.findall("comment"))
    if not text.startswith("<html>"):
        return text
    paragraphs = (" ".join(html.unescape(_TAG.sub("", each)).split()) for each in _PARAGRAPH.split(text))
    return "\n".join(filter(None, paragraphs))


def _declare(
    document: Document, builder: NetworkBuilder, variable: Element, roles: dict[str, dict[str, Element]]
) -> None:
    name, role = _name(variable), variable.get("role", "chance").lower()
    if role not in roles or (role != "utility" and variable.get("type", "").lower() == "numeric"):
        raise builder.unsupported(variable, name, "continuous" if role in roles else role)
    states = list(map(_name, within(variable, "states", "state")))
    if not (name and all(states)):
        raise document.error(variable, "this <Variable> and each of its states need a name.")
    if any(name in declared for declared in roles.values()):
        raise document.error(variable, f"the variable {name!r} is declared twice.")
    roles[role][name] = variable
    if role != "utility":
        builder.add_variable(variable, name, states)
    position = " ".join(place.get(axis, "") for place in variable.findall("coordinates") for axis in "xy")
    intervals = _intervals(document, variable)
    values = dict(zip(states, intervals, strict=True)) if len(intervals) == len(states) else {}
    builder.annotations.describe(name, description=_comment(variable), position=point(position), state_values=values)


def _intervals(document: Document, variable: Element) -> list[Interval]:
    """A threshold belongs to the interval on its left or on its right."""
    edges = []
    for threshold in within(variable, "thresholds", "threshold"):
        text = threshold.get("value", "")
        if plain_number(text) is None and text not in ("Infinity", "-Infinity"):
            raise document.error(threshold, f"a threshold of {_name(variable)!r} is {text[:40]!r}, not a number.")
        edges.append((float(text), threshold.get("belongsto") == "left"))
    return [
        Interval(low, high, not is_below and low > -math.inf, is_within and high < math.inf)
        for (low, is_below), (high, is_within) in pairwise(edges)
    ]


def _scales(document: Document, utilities: Mapping[str, Element]) -> dict[str, float]:
    """What each utility is multiplied by: the scale of its criterion in a unicriterion analysis."""
    criteria = {
        name: "".join(map(_name, children(each, "criterion", "decisioncriteria"))) for name, each in utilities.items()
    }
    given: dict[str, float] = {}
    for options in within(document.root, "inferenceoptions", "multicriteriaoptions") if utilities else ():
        if any(text_in(each).upper() != "UNICRITERION" for each in options.findall("selectedanalysistype")):
            raise document.error(
                options, "a cost-effectiveness analysis has no single utility. In OpenMarkov, choose the unicriterion "
                "analysis and a scale for each criterion, and save again.",
            )  # fmt: skip
        for scale in (each for group in within(options, "unicriterion", "scales") for each in group.findall("scale")):
            if (value := plain_number(scale.get("value", ""))) is None:
                raise document.error(scale, "the Value of this <Scale> must be a number.")
            given[scale.get("criterion", "")] = float(value)
    if len(used := set(criteria.values()) - {""}) > 1 and not used <= given.keys():
        raise document.error(
            next(iter(utilities.values())), f"the utilities measure different things ({', '.join(sorted(used))[:200]}),"
            " so they cannot be added. Give them one criterion in OpenMarkov, or a scale for each.",
        )  # fmt: skip
    return {name: given.get(criterion, 1.0) for name, criterion in criteria.items()}


def _linked_parents(document: Document, network: Element) -> dict[str, list[str]]:
    parents: dict[str, list[str]] = {}
    for link in within(network, "links", "link"):
        ends = list(map(_name, link.findall("variable")))
        if len(ends) != 2 or link.get("directed", "true") not in ("true", "1"):
            raise document.error(link, "a <Link> must be directed, with two <Variable>s.")
        if children(link, "potential", "revelationcondition"):
            raise document.error(link, f"the link from {ends[0]!r} to {ends[1]!r} has a restriction: not supported.")
        parents.setdefault(ends[1], []).append(ends[0])
    return parents


def _is_policy(potential: Element) -> bool:
    return potential.get("role", "").lower() == "policy"


def _add_decisions(
    document: Document, builder: NetworkBuilder, roles: Mapping[str, Mapping[str, Element]],
    parents: Mapping[str, list[str]], policies: list[Element],
) -> None:  # fmt: skip
    """A decision with an imposed policy is a chance variable. Later decisions still remember it, and what it knew."""
    imposed: dict[str, list[str]] = {}
    for policy in policies:
        decision, *given = _family(policy)
        if decision not in roles["decision"]:
            raise document.error(policy, f"a policy needs a decision as its first variable, not {decision[:80]!r}.")
        builder.add_table(policy, decision, given, *_table(document, builder, policy, is_utility=False))
        imposed[decision] = [*parents.get(decision, []), *given]
    causes = {**parents, **imposed}
    for decision, variable in roles["decision"].items():
        if decision not in imposed:
            before = _ancestors(causes, decision) if imposed else set()
            remembered = [name for each in imposed if each in before for name in (*imposed[each], each)]
            knows = list(parents.get(decision, []))
            knows += [name for name in dict.fromkeys(remembered) if name not in knows]
            builder.add_decision(variable, decision, knows)
    linked = {name for decision in roles["decision"] for name in parents.get(decision, [])}
    for name, variable in roles["chance"].items() if len(imposed) < len(roles["decision"]) else ():
        if variable.findall("alwaysobserved") and name not in linked:
            raise document.error(
                variable, f"{name!r} is marked as always observed, but no link shows which decision knows it. "
                "In OpenMarkov, add that link or remove the mark.",
            )  # fmt: skip


def _ancestors(parents: Mapping[str, list[str]], name: str) -> set[str]:
    import networkx as nx  # slow to load, and few files need it

    upward = nx.DiGraph({name: [], **parents})
    return nx.descendants(upward, name)


def _family(potential: Element) -> list[str]:
    return list(map(_name, potential.findall("utilityvariable") + within(potential, "variables", "variable"))) or [""]


def _table(
    document: Document, builder: NetworkBuilder, potential: Element, is_utility: bool
) -> tuple[Floats, list[str] | None]:
    """With an axis for each parent and then any for the child, and its numbers as they are written."""
    at, kind, (child, *parents) = potential, potential.get("type", ""), _family(potential)
    is_exact = is_utility and (kind in _UTILITY_TABLES or potential.get("distribution") == "Exact")
    if kind not in (*_TABLES, "Uniform") and not is_exact:
        raise document.error(
            potential, f"{child!r} has a potential of the type {kind[:40]!r}, which is not supported. "
            "Change its relation type to Table in OpenMarkov.",
        )  # fmt: skip
    parents.reverse()
    shape = builder.utility_shape(at, child, parents) if is_utility else builder.shape_of(at, child, parents)
    words = None
    if kind == "Uniform":
        table = np.full(shape, 0.0 if is_utility else 1.0)
    else:
        words = text_in(document.only(potential, "Values", f"the potential of {child!r}")).split()
        table = np.reshape(builder.numbers(at, child, words, math.prod(shape)), shape)
    return table.transpose([*reversed(range(len(parents))), *range(len(parents), table.ndim)]), words


def _add_utilities(
    document: Document, builder: NetworkBuilder, potentials: Mapping[str, Element], scales: Mapping[str, float]
) -> None:
    kinds = {name: potential.get("type") for name, potential in potentials.items()}
    combines = {name: _family(potentials[name])[1:] for name, kind in kinds.items() if kind in _COMBINATIONS}
    if combines and set(scales.values()) != {1}:
        raise document.error(
            potentials[next(iter(combines))], "a Sum or Product of utilities is read only if every criterion has the "
            "scale 1. In OpenMarkov, absorb its parents into one table.",
        )  # fmt: skip

    def read(algebra: Algebra, sums: Mapping[str, Sum]) -> Sum:
        if (name := algebra.name) not in combines:
            table, _ = _table(document, builder, potentials[name], is_utility=True)
            return {name: (_family(potentials[name])[1:], table * scales[name])}
        parts = [sums[parent] for parent in combines[name]]
        if kinds[name] == "Sum" or not parts:
            return algebra.added(*parts)
        return {name: algebra.joined(lambda *tables: reduce(np.multiply, tables), *map(algebra.whole, parts))}

    total = total_of(document, builder, potentials, combines, read)
    for name, potential in potentials.items():
        if name in total:
            builder.add_utility(potential, builder.own_name(name, {}), *total[name])
        else:
            builder.annotations.pass_over([f"the node {name} (its utility is kept in other nodes)"])


def _finding(document: Document, builder: NetworkBuilder, finding: Element) -> object:
    given = finding.attrib
    if "state" in given:
        return given["state"]
    if (number := plain_number(given.get("numericvalue", ""))) is not None:
        return float(number)
    states = builder.states.get(given.get("variable", ""), ())
    if (state := {str(at): state for at, state in enumerate(states)}.get(given.get("stateindex", ""))) is None:
        raise document.error(finding, "this finding needs a variable, and a state, stateIndex or numericValue.")
    return state
