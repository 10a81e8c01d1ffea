"""The parts that only a model of many variables needs, brought into play on small ones."""

import itertools
import math

import numpy as np
import pytest
from wide_models import clique, magnet

import bishop8 as b8
from bishop8.graphs import ordering
from bishop8.inference.approximate.cooling import cooled
from bishop8.inference.approximate.splitting import largest_split
from bishop8.inference.exact.narrowing import entries_at, log_values
from bishop8.inference.exact.planning import question_given
from bishop8.inference.exact.wide import Job
from bishop8.model.evidence import resolve
from bishop8.runtime.deadline import Deadline

pytestmark = pytest.mark.kernels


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


@pytest.fixture
def all_large(monkeypatch):
    monkeypatch.setattr(ordering, "_LINKS_OF_LARGE_MODEL", 0)


def test_an_order_too_costly_for_the_time_is_not_finished(all_large):
    flat = clique(40).flat()
    findings = resolve(flat, None)
    jobs = (Job.of(flat, findings, question_given(findings), None, limit) for limit in (None, Deadline(1)))
    assert [job.prepare(0).plan.whole.elimination.finished for job in jobs] == [True, False]


def test_the_bounds_hold_on_an_unfinished_order(all_large):
    graph, log_z, _ = magnet(40, 0.08, 0.02)
    low, high = b8.approximate(graph, time_limit=0.2).log_z_bounds
    assert low <= log_z <= high
    best = b8.best_found(graph, time_limit=0.2)
    assert best.log_value <= math.comb(40, 2) * 0.08 + 40 * 0.02 + 1e-9 <= best.log_upper_bound + 2e-9


def test_a_cooling_that_is_cut_short_ends_where_no_single_change_gains():
    flat = clique(30).flat()
    logs, rng = log_values(flat), np.random.default_rng(0)
    states = cooled(flat, logs, np.zeros(30, np.int64), rng, lambda: True)
    worths = [logs[entries_at(flat, states ^ flip)].sum() for flip in np.eye(31, 30, dtype=np.int64)]
    assert np.argmax(worths) == 30
