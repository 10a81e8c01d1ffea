"""One question about a discrete network."""

from functools import partial

import numpy as np
from peers import gum

import bishop8 as b8

from ..timing import unplanned
from .inputs import ENGINES, Network, built, call

STEP = 1e-7


def calls(size, rng):
    network = Network(size, rng)
    target, names, hidden, on_cases = network.target, network.names, network.hidden, network.on_cases
    pair, first = [target, hidden[0]], "level_0"

    def theirs(engine, asked, case):
        engine.updateEvidence(case)
        return [engine.posterior(name)[0] for name in asked]

    def fresh(asked):
        def job(kind, case):
            return theirs(network.engine(kind, asked if len(asked) == 1 else ()), asked, case)

        return [on_cases(job, kind) for kind in ENGINES]

    def reused(asked):
        return [on_cases(theirs, network.engine(kind, asked if len(asked) == 1 else ()), asked) for kind in ENGINES]

    def one(model, case):
        return [b8.infer(model, case, [target])[target][first]]

    def every(result):
        return [result[name][first] for name in names]

    def their_best(case):
        (engine := network.engine()).setEvidence(case)
        best = engine.mpe()
        return [best[name] for name in hidden]

    def our_best(model, case):
        best = b8.most_probable(model, case)
        return [int(best[name][-1]) for name in hidden]

    def their_joint(case):
        (engine := network.engine()).setEvidence(case)
        engine.addJointTarget(set(pair))
        return engine.jointPosterior(set(pair))[dict.fromkeys(pair, 0)]

    def their_z(case):
        (engine := network.engine()).setEvidence(case)
        return np.log(engine.evidenceProbability())

    def soft(case):
        return {name: [1 + (each == state) for each in network.own.states(name)] for name, state in case.items()}

    def our_soft(model, case):
        weights = soft(case)
        return one(model, {v: b8.Likelihood(dict(zip(network.own.states(v), weights[v], strict=True))) for v in case})

    def their_soft(case):
        return theirs(network.engine(targets=[target]), [target], soft(case))

    def our_joint(model, case):
        return b8.infer(model, case, []).joint(pair).iloc[0]

    def their_do(case):
        cut = gum.BayesNet(network.agrum)
        for parent in cut.parents(hidden[1]):
            cut.eraseArc(parent, cut.idFromName(hidden[1]))
        cut.cpt(hidden[1]).fillWith(1).normalize()
        (engine := gum.LazyPropagation(cut)).setNumberOfThreads(1)
        engine.addTarget(hidden[-1])
        return theirs(engine, hidden[-1:], case | {hidden[1]: first})

    def our_do(model, case):
        return [b8.infer(model, case, hidden[-1:], do={hidden[1]: first})[hidden[-1]][first]]

    def their_loopy(case):
        (engine := gum.LoopyBeliefPropagation(network.agrum)).setEvidence(case)
        return engine.posterior(target)[0]

    for kind, model in network.models.items():
        for name, ours, peers, within in [
            ("infer, one target", one, fresh([target]), 1e-9),
            ("infer, every post[v]", lambda model, case: every(b8.infer(model, case)), fresh(names), 1e-9),
            ("infer, soft evidence", our_soft, [on_cases(their_soft)], 1e-9),
            ("infer, do=", our_do, [on_cases(their_do)], 1e-9),
            ("infer, log_z", lambda model, case: b8.infer(model, case, []).log_z, [on_cases(their_z)], 1e-9),
            ("infer, a joint", our_joint, [on_cases(their_joint)], 1e-9),
            ("most_probable", our_best, [on_cases(their_best)], 1e-9),
            ("loopy_bp", lambda model, case: b8.loopy_bp(model, case)[target][first], [on_cases(their_loopy)], 0),
        ]:  # fmt: skip
            yield call(f"{name}, {kind}", "pyAgrum", on_cases(ours, model), *peers, within=within)

    for kind, model in network.models.items():
        job = on_cases(unplanned(partial(one, model)))
        yield call(f"infer, one target, nothing kept, {kind}", "pyAgrum", job, *fresh([target]), within=1e-9)

    def on_a_copy(case):
        return one(network.own.copy(), case)

    yield call(
        "infer, one target, a fresh copy of our own model",
        "pyAgrum",
        on_cases(on_a_copy),
        *fresh([target]),
        within=1e-9,
    )
    plan, whole = b8.prepare(network.own, network.observed, [target]), b8.prepare(network.own, network.observed)
    engine, loopy = b8.JunctionTreeInference(network.pgmpy), b8.LoopyInference(network.pgmpy)
    for name, ours, peers in [
        ("plan.infer, one target", lambda case: [plan.infer(case)[target][first]], reused([target])),
        ("plan.infer, every post[v]", lambda case: every(whole.infer(case)), reused(names)),
        ("JunctionTreeInference.query", lambda case: engine.query([target], case).values[:1], reused([target])),
    ]:
        yield call(name, "pyAgrum, reused", on_cases(ours), *peers, within=1e-9)
    yield call(
        "JunctionTreeInference.map_query",
        "pyAgrum",
        on_cases(lambda case: engine.map_query(evidence=case)),
        on_cases(their_best),
    )
    yield call(
        "LoopyInference.query", "pyAgrum", on_cases(lambda case: loopy.query([target], case)), on_cases(their_loopy)
    )

    def their_building():
        model = gum.BayesNet()
        for name, parents, states, table in network.tables:
            model.add(gum.LabelizedVariable(name, "", states))
            for parent in reversed(parents):
                model.addArc(parent, name)
            model.cpt(name)[:] = table

    yield call("Building a network", "pyAgrum", lambda: built(network.tables).flat(), their_building)

    edited, (root, _, _, prior) = network.own.copy(), network.tables[0]

    def our_edit(case):
        edited.set_conditional(root, [], prior)
        return one(edited, case)

    def their_edit(case):
        network.agrum.cpt(root)[:] = prior
        return theirs(network.engine(targets=[target]), [target], case)

    yield call("An edit, then infer", "pyAgrum", on_cases(our_edit), on_cases(their_edit), within=1e-9)

    def their_ranking(case):
        for name in candidates:
            (engine := network.engine()).setEvidence(case)
            gum.InformationTheory(engine, [target], [name]).mutualInformationXY()

    candidates = [name for name in hidden if name != target][:10]
    yield call(
        "rank_tests",
        "pyAgrum",
        on_cases(lambda case: b8.rank_tests(network.own, case, target, candidates)),
        on_cases(their_ranking),
    )

    def their_subsets(case):
        engine, found = network.engine(targets=[target]), list(case.items())[:6]
        for subset in range(1 << len(found)):
            engine.setEvidence({name: state for at, (name, state) in enumerate(found) if subset >> at & 1})
            engine.posterior(target)

    yield call(
        "explain",
        "pyAgrum, a query for each subset",
        on_cases(lambda case: b8.explain(network.own, dict(list(case.items())[:6]), target).findings),
        on_cases(their_subsets),
    )

    def their_slopes(entries, case):
        """The peer needs a query for each entry, and one more. Its slope is that of a small step."""
        engine, slopes = network.engine(targets=[target]), []
        (answer,) = theirs(engine, [target], case)
        for name, place, table in entries:
            moved = table.copy()
            moved[place[:-1]] *= 1 - STEP / (1 - table[place])
            moved[place] = table[place] + STEP
            network.agrum.cpt(name)[:] = moved
            slopes.append((theirs(network.engine(targets=[target]), [target], case)[0] - answer) / STEP)
            network.agrum.cpt(name)[:] = table
        return slopes

    entries = [
        (name, place, np.array(table)) for name in names[:10] if (table := network.agrum.cpt(name)[:]).size
        for place in np.ndindex(table.shape) if place[-1]
    ]  # fmt: skip
    yield call(
        "sensitivity, one entry",
        "pyAgrum",
        on_cases(lambda case: [b8.sensitivity(network.own, case, target, first).derivative(root, "level_1")]),
        on_cases(their_slopes, entries[:1]),
        within=1e-4,
    )
    yield call(
        "sensitivity, all entries",
        "pyAgrum, for ten tables",
        on_cases(lambda case: b8.sensitivity(network.own, case, target).to_frame()),
        on_cases(their_slopes, entries),
    )
