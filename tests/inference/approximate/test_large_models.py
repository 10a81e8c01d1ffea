"""The parts that only a model of many variables needs, brought into play on small ones."""

import itertools
import math

import numpy as np
import pytest
from wide_models import clique

import bishop8 as b8
from bishop8.graphs import ordering
from bishop8.inference.approximate.cooling import cooled
from bishop8.inference.approximate.splitting import largest_split
from bishop8.inference.exact.large.job import Job
from bishop8.inference.exact.plan.narrowing import entries_at, log_values
from bishop8.inference.exact.plan.planning import question_given
from bishop8.model.evidence import resolve
from bishop8.runtime.deadline import Deadline

pytestmark = [pytest.mark.kernels, pytest.mark.usefixtures("no_model_is_small")]


def random_scopes(seed):
    rng, graph = np.random.default_rng(seed), b8.FactorGraph()
    states = rng.integers(2, 5, 40)
    for variable, count in enumerate(states):
        graph.add_variable(variable, int(count))
    for _ in range(rng.integers(20, 400)):
        scope = sorted({*rng.choice(39, rng.integers(4), replace=False).tolist(), *[0] * rng.integers(2)})
        graph.add_factor(scope, np.ones(states[scope]))
    return graph.flat(), rng.permutation(40)


@pytest.mark.parametrize("entries", [1, 3e4, 1e8])
@pytest.mark.parametrize("seed", range(6))
def test_every_table_goes_once_into_a_mini_bucket_of_its_first_variable(seed, entries):
    model, order = random_scopes(seed)
    plan, _ = largest_split(model, order, {}, entries, Deadline(math.inf))
    scopes = [plan.scope[start:end].tolist() for start, end in itertools.pairwise(plan.scope_start)]
    assert sorted(plan.members) == [table for table, scope in enumerate(scopes) if scope]
    for step, variable in enumerate(order):
        own = range(plan.bucket_start[step], plan.bucket_start[step + 1])
        messages = [scopes[plan.buckets[bucket]["message"]] for bucket in own]
        shared = sorted(set.intersection(*map(set, messages))) if len(own) > 1 else []
        for bucket, message in zip(own, messages, strict=True):
            members = [scopes[table] for table in plan.members[slice(*plan.member_start[bucket : bucket + 2])]]
            assert all(variable in scope and set(scope).isdisjoint(order[:step]) for scope in members)
            assert sorted(message) == sorted(set().union(*members) - {variable})
            assert message[len(message) - len(shared) :] == shared
            assert plan.buckets[bucket]["size"] == plan.cardinalities[[variable, *message]].prod()
            assert plan.buckets[bucket]["shared"] == plan.cardinalities[[variable, *shared]].prod()
    assert plan.buckets["size"].sum() <= entries or plan.buckets["size"].max() <= 4**4


def is_finished(graph, deadline):
    findings = resolve(graph.flat(), None)
    job = Job.of(graph.flat(), findings, question_given(findings), None, deadline)
    return job.prepare(0).plan.whole.elimination.finished


def test_an_order_that_comes_soon_is_finished_however_costly():
    graph = clique(40)
    graph.add_factors(np.arange(100_000)[:, None] % 40, [1, 2])
    assert is_finished(graph, Deadline(0))


def test_a_slow_order_that_cannot_run_in_time_is_given_up_and_the_bounds_hold(monkeypatch):
    monkeypatch.setattr(ordering, "_EFFORT_ON_USELESS_ORDER", 0)
    graph, places = b8.FactorGraph(), np.arange(16 * 2000).reshape(16, -1)
    for one, other in (places[1:], places[:-1]), (places[:, 1:], places[:, :-1]):
        graph.add_factors(np.stack([one.ravel(), other.ravel()], 1), np.outer([1, 2], [1, 2]))
    assert is_finished(graph, None)
    assert not is_finished(graph, Deadline(0))
    links = np.bincount(graph.flat().scope)  # each table is a product, so the variables are independent
    low, high = b8.approximate(graph, time_limit=0).log_z_bounds
    assert low <= np.log(1 + 2.0**links).sum() <= high
    assert b8.best_found(graph, time_limit=0).log_value == pytest.approx(math.log(2) * links.sum())


def test_a_cooling_that_is_cut_short_ends_where_no_single_change_gains():
    flat = clique(30).flat()
    logs, rng = log_values(flat), np.random.default_rng(0)
    states = cooled(flat, logs, np.zeros(30, np.int64), rng, lambda: True)
    worths = [logs[entries_at(flat, states ^ flip)].sum() for flip in np.eye(31, 30, dtype=np.int64)]
    assert np.argmax(worths) == 30
