import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm
from statsmodels.datasets import nile
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

import bishop8 as b8

NILE = pd.DataFrame(
    {"flow": nile.load_pandas().data["volume"].to_numpy()}, pd.date_range("1871", periods=100, freq="YS")
)


def system(move=1.0, look=1.0, drift=1.0, noise=1.0, first=1e7, push=None):
    graph, inputs = b8.FactorGraph(), {} if push is None else {("gate", 1): push}
    graph.add_conditional(("level", 0), [], b8.LinearGaussian(np.zeros(np.shape(move)[:1]), variance=first))
    graph.add_conditional(
        ("level", 1), [("level", 0), *inputs], b8.LinearGaussian(0, {("level", 0): move, **inputs}, drift)
    )
    graph.add_conditional(("flow", 0), [("level", 0)], b8.LinearGaussian(0, {("level", 0): look}, noise))
    return b8.Temporal(graph)


@pytest.mark.kernels
@pytest.mark.parametrize(("size", "width", "gaps"), [(2, 3, 0), (5, 2, 0.01), (19, 21, 0.2)])
def test_agreement_with_statsmodels(size, width, gaps, monkeypatch):
    monkeypatch.setattr("bishop8.sequences.kalman._FIRST_ROOM", 1)
    monkeypatch.setattr("bishop8.sequences.kalman._WORK_AT_ONCE", 50_000)
    rng = np.random.default_rng(size)
    move, look = 0.9 * np.linalg.qr(rng.normal(size=(size, size)))[0], rng.normal(size=(width, size))
    drift, noise = (np.cov(rng.normal(size=(count, 3 * count))) for count in (size, width))
    model = system(move, look, drift, noise, 4.0)
    table = model.sample(300, seed=0).iloc[:, size:].mask(rng.random((300, width)) < gaps)
    peer = KalmanSmoother(
        width, size, design=look, obs_cov=noise, transition=move, selection=np.eye(size), state_cov=drift, tolerance=0
    )
    peer.bind(table.to_numpy().copy())
    peer.initialize_known(np.zeros(size), 4 * np.eye(size))
    theirs, stream = peer.smooth(), model.stream()
    for ours, means, covariances in (
        (model.smooth(table, targets="level"), theirs.smoothed_state, theirs.smoothed_state_cov),
        (model.filter(table, targets="level"), theirs.filtered_state, theirs.filtered_state_cov),
    ):
        np.testing.assert_allclose(ours.xs("mean", axis=1, level=1), means.T, atol=1e-9)
        np.testing.assert_allclose(ours.xs("std", axis=1, level=1) ** 2, covariances.diagonal(), atol=1e-9)
    steps = [stream.update({"flow": row}) for row in table.to_numpy()]
    np.testing.assert_allclose([each.mean_of("level") for each in steps], theirs.filtered_state.T, atol=1e-9)
    np.testing.assert_allclose([each.covariance_of("level") for each in steps], theirs.filtered_state_cov.T, atol=1e-9)
    assert [stream.log_likelihood, model.log_likelihood(table).item()] == pytest.approx([theirs.llf] * 2)


@pytest.mark.parametrize("first", [1e12, 1e30])
def test_a_huge_first_variance_loses_no_digits(first):
    """With no drift, the smoother is a straight line by least squares."""
    table, inputs = NILE[:20], np.vander(np.arange(20), 2, increasing=True)
    found = system([[1, 1], [0, 1]], [1, 0], 0, 4, first).smooth(table - 1000)["level 0"]
    hat = inputs @ np.linalg.pinv(inputs)
    np.testing.assert_allclose(found["mean"], hat @ (table["flow"] - 1000), rtol=1e-9)
    np.testing.assert_allclose(found["std"], 2 * hat.diagonal() ** 0.5, rtol=1e-9)


def test_the_variances_of_the_nile():
    """Durbin and Koopman (2012), section 2.10.3."""
    fitted = system(first=1e12).fit(NILE, only="variances")
    assert (fitted.converged, fitted.parameter_count) == (True, 2)
    assert fitted.table("level").iloc[0].tolist() == pytest.approx([0, 1, 1469.1], abs=0.3)
    assert fitted.table("flow").iloc[0].tolist() == pytest.approx([0, 1, 15099], abs=1)
    held = system(noise=15099, first=1e12).fit(NILE, only="variances", fixed="flow")
    assert [held.table(name)["variance"].item() for name in ("level", "flow")] == pytest.approx(
        [1469.1, 15099], abs=0.3
    )


@pytest.mark.filterwarnings("ignore")
def test_independent_noises_stay_so_and_may_reach_zero():
    fitted = system([[1, 1], [0, 1]], [1, 0], 100, 100, 1e10).fit(NILE, only="variances")
    peer = sm.tsa.UnobservedComponents(NILE["flow"].to_numpy(), "lltrend", use_exact_diffuse=True).fit(
        disp=0, method="powell", ftol=1e-12
    )
    drift = fitted.table("level").iloc[:, -2:].to_numpy()
    assert [fitted.table("flow")["variance"].item(), *drift.diagonal()] == pytest.approx(
        peer.params, rel=0.01, abs=0.01
    )
    assert drift[0, 1] == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.kernels
def test_the_nile_is_learnt_as_well_as_by_statsmodels():
    model = b8.Temporal.kalman(NILE, 1)
    peer = sm.tsa.SARIMAX(NILE["flow"].to_numpy(), order=(1, 0, 1), trend="c").fit(disp=0, maxiter=500)
    assert model.converged
    assert peer.llf < model.log_likelihood(NILE).item() < peer.llf + 3
    assert model.bic == pytest.approx(5 * np.log(100) - 2 * model.log_likelihood(NILE).item())
    assert model.table("flow").iloc[0, :2].tolist() == pytest.approx([0, 1], abs=1e-9)  # the state is the level
    assert model.table("state", 0)["variance"].item() == pytest.approx(model.table("state")["variance"].item())
    scaled = b8.Temporal.kalman(NILE * 1e-8 + 1, 1)
    np.testing.assert_allclose(
        scaled.smooth(NILE * 1e-8 + 1)["state", "std"] * 1e8, model.smooth(NILE)["state", "std"], rtol=1e-2
    )


def test_a_larger_state_leaves_the_first_reading_uncertain():
    model = b8.Temporal.kalman(NILE, 2)
    assert model.converged
    assert model.forecast(None, 2)["flow", "std"].min() > 80


def test_a_mean_that_dwarfs_the_spread_costs_no_likelihood():
    table = pd.DataFrame({"level": 1e12 + np.random.default_rng(5).normal(size=200).cumsum()})
    model = b8.Temporal.kalman(table, 2)
    assert model.log_likelihood(table).item() == pytest.approx(model.log_likelihoods[-1], abs=0.01)


@pytest.mark.kernels
def test_samples_of_hidden_numbers_follow_the_forecast():
    model = system([[0.8, 0.9], [-0.4, 0.3]], [1, -2], 0.5, 0.3, 4)
    steps, expected = model.sample(4, 20_000, seed=0).groupby(np.tile(range(4), 20_000)), model.forecast(None, 4)
    for name in ("level 0", "level 1", "flow"):
        assert steps[name].std().tolist() == pytest.approx(expected[name, "std"].tolist(), rel=0.02)


@pytest.mark.kernels
def test_a_system_is_learnt_from_sequences_with_gaps():
    truth = system([[0.8, 0.4], [-0.4, 0.8]], [[1, 0], [0, 1], [1, 1]], 0.5, 0.3, 2)
    table = truth.sample(30, 20, seed=0).iloc[:, [0, 3, 4, 5]].set_axis(["id", *"abc"], axis=1)
    table = table.mask((np.random.default_rng(0).random(table.shape) < 0.2) & [False, True, True, True])
    model, known = (
        b8.Temporal.kalman(table, 2, "id"),
        table.set_axis(["id", *(("flow", at) for at in range(3))], axis=1),
    )
    assert model.converged
    assert 0 < model.log_likelihood(table).sum() - truth.log_likelihood(known, "id").sum() < model.parameter_count
    np.testing.assert_allclose(model.table("state").iloc[:, 1:3], [[0.8, 0.4], [-0.4, 0.8]], atol=0.07)
    assert model.fit(table).log_likelihood(table).sum() == pytest.approx(model.log_likelihood(table).sum(), abs=0.01)


def test_known_inputs(tmp_path):
    model, gate = system(0.5, push=3, first=1), pd.DataFrame({"gate": np.sin(np.arange(400))})
    table = model.sample(400, seed=0, inputs=gate)[["gate", "flow"]]
    effect = np.zeros(400)
    for step in range(1, 400):
        effect[step] = 0.5 * effect[step - 1] + 3 * gate["gate"][step]
    plain, without = system(0.5, first=1), table[["flow"]].sub(effect, axis=0)
    np.testing.assert_allclose(
        model.smooth(table)["level", "mean"], plain.smooth(without)["level", "mean"] + effect, atol=1e-10
    )
    assert model.log_likelihood(table).item() == pytest.approx(plain.log_likelihood(without).item())
    assert b8.infer(model, table[:4].to_dict("list")).log_z == pytest.approx(model.log_likelihood(table[:4]).item())
    last = model.filter(table)["level", "mean"].iloc[-1]
    assert model.forecast(table, 1, future=pd.DataFrame({"gate": [2]}))["flow", "mean"].item() == pytest.approx(
        0.5 * last + 6
    )
    b8.write(system(0.1, push=0, first=1).fit(table, fixed="flow"), tmp_path / "model.b8")
    fitted = b8.read(tmp_path / "model.b8").table("level")
    assert fitted.iloc[0].to_dict() == pytest.approx(
        {"bias": 0, "level (t-1)": 0.5, "gate": 3, "variance": 1}, abs=0.25
    )
    for ask in (
        lambda: model.forecast(table, 1),
        lambda: model.smooth(without),
        lambda: model.sample(3),
        model.stream().update,
    ):
        with pytest.raises(b8.EvidenceError, match=r"'gate'.* at every step"):
            ask()


def test_a_stream_is_as_it_was_after_an_error():
    model = system(drift=1469, noise=15099)
    stream = model.stream()
    for _, row in NILE[:5].iterrows():
        for bad in ({"flow": 1e200}, {"flow": "high"}, {"flw": 1}, {"flow": np.inf}, {"flow": [1, 2]}, 3):
            with pytest.raises(b8.EvidenceError):
                stream.update(bad)
        now = stream.update(row)
    assert [now["level"].mean(), now["level"].std()] == pytest.approx(model.filter(NILE[:5])["level"].iloc[-1].tolist())
    assert now.mean.index.tolist() == ["level", "flow"]
    assert "level: mean" in repr(now)


CLOCKS = {
    "days": pd.date_range("2024-03-20", periods=14, tz="Europe/London"),
    "hours": pd.date_range("2024-03-30 15:00", periods=14, freq="h", tz="Europe/London"),
    "working days": pd.bdate_range("2024-01-01", periods=14),
    "month ends": pd.date_range("2023-01-31", periods=14, freq="ME"),
    "quarters": pd.period_range("2020Q1", periods=14, freq="Q"),
    "elapsed": pd.timedelta_range("0s", periods=14, freq="250ms"),
    "years": pd.Index(range(1990, 2004)),
}


@pytest.mark.parametrize("kind", CLOCKS)
def test_a_forecast_continues_the_clock(kind):
    model, times = system(), CLOCKS[kind].rename("time")
    table = NILE[:10].set_axis(times[:10])
    for rows in (
        table,
        table.reset_index(),
        table.drop(times[4]),
        table.set_axis(pd.Index(list(times[:10]), name="time")),
    ):
        assert model.forecast(rows, 4).index.tolist() == times[10:].tolist()
    both = pd.concat([table.assign(id="a"), table[:9].assign(id="b")])
    assert model.forecast(both, 1, "id").index.tolist() == [("a", times[10]), ("b", times[9])]


def test_a_forecast_continues_dates_in_text_and_is_drawn():
    table = NILE[:5].reset_index(drop=True).assign(date=[f"{day}/01/2024" for day in range(27, 32)])
    ahead = system().forecast(table, 2)
    assert ahead.index.tolist() == list(pd.date_range("2024-02-01", periods=2))
    assert list(b8.draw(ahead).panel.nodes.values()) == ["level", "flow"]


def test_over_time_keeps_the_index():
    found = b8.infer(b8.GaussianNetwork.chain(100, initial_variance=1e7), {"reading": NILE["flow"]}).over_time()
    assert found.index.equals(NILE.index)
    np.testing.assert_allclose(found, system().smooth(NILE, targets="level"))


def test_a_switch_of_hidden_numbers_must_be_known():
    graph = b8.FactorGraph()
    graph.add_conditional(("mode", 0), [], [0.5, 0.5])
    graph.add_conditional(("level", 0), [], b8.LinearGaussian())
    graph.add_conditional(("level", 1), [("level", 0), ("mode", 0)], b8.LinearGaussian([0, 1], {("level", 0): 1}))
    graph.add_conditional(("flow", 0), [("level", 0)], b8.LinearGaussian(0, {("level", 0): 1}))
    model = b8.Temporal(graph)
    for ask in (model.filter, model.smooth, model.decode, model.log_likelihood, model.fit):
        with pytest.raises(b8.ModelError, match=r"'level' .* hidden 'mode' .* no exact answer"):
            ask(NILE)
    (stream := model.stream()).update({"flow": 1})
    with pytest.raises(b8.ModelError, match="no exact answer"):
        stream.update({"flow": 1})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: b8.Temporal.kalman(NILE, 0), "size must be"),
        (
            lambda: b8.Temporal.kalman(NILE.assign(flow=0.37 * np.arange(100)).reset_index(drop=True), 1),
            "'flow' was taken",
        ),
        (lambda: b8.Temporal.kalman(NILE[:4], 1), "has only 4"),
        (lambda: b8.Temporal.kalman(NILE.assign(bank=["left", "right"] * 50), 1), "'bank' is no measurement"),
        (lambda: b8.Temporal.kalman(NILE.assign(depth=2.0), 1), "no spread"),
        (lambda: system(drift=0, noise=0).smooth(NILE), "no variance"),
        (lambda: system(move=1e40).forecast(NILE[:1], 20), "range of floats"),
        (lambda: system().fit(NILE, only="means"), "only is"),
        (lambda: system().means, "change from step to step"),
        (lambda: system(look=[[1], [2]]).smooth(NILE), "a column for each component"),
        (lambda: system().forecast(NILE, 2, future=NILE[:1]), "a row for each of the 2"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(b8.Bishop8Error, match=message):
        call()


@pytest.mark.parametrize("rows", [None, NILE[:0], NILE[:1] * np.nan])
def test_a_known_start_needs_no_reading(rows):
    ahead = system(first=0.0, drift=2.0).forecast(rows, 3)
    steps = np.arange(3) + (0 if rows is None else len(rows))
    np.testing.assert_allclose(ahead["flow", "std"] ** 2, 2 * steps + 1)


@pytest.mark.parametrize(
    "dated",
    [
        lambda rows: rows,
        lambda rows: rows.to_period("Y"),
        lambda rows: rows.tz_localize("UTC"),
        lambda rows: rows.reset_index(drop=True).assign(date=rows.index.strftime("%Y-%m-%d")),
    ],
)
def test_the_future_has_the_dates_of_the_forecast(dated):
    model, rows = system(push=100.0), dated(NILE.assign(gate=np.arange(100.0)))
    gates = rows.drop(columns="flow")
    right = model.forecast(rows[:90], 3, future=gates[90:93])
    assert right.equals(model.forecast(rows[:90], 3, future=pd.DataFrame({"gate": [90, 91, 92]})))
    with pytest.raises(b8.EvidenceError, match="future has other dates"):
        model.forecast(rows[:90], 3, future=gates[91:94])


def test_the_command_predicts_numbers(tmp_path):
    from typer.testing import CliRunner

    from bishop8.cli.main import application

    b8.write(model := system(drift=1469, noise=15099), tmp_path / "river.b8")
    NILE.rename_axis("date").to_csv(tmp_path / "rows.csv")
    files = [str(tmp_path / name) for name in ("river.b8", "rows.csv", "out.csv")]
    assert (
        CliRunner().invoke(application(), ["predict", *files[:2], "--target", "level", "-o", files[2]]).exit_code == 0
    )
    found = pd.read_csv(files[2])
    mean, deviation = model.smooth(NILE)["level"].to_numpy().T
    np.testing.assert_allclose(found.iloc[:, 2:5].T, [mean, *norm.ppf([[0.05], [0.95]], mean, deviation)])
    assert found["log_likelihood"].sum() == pytest.approx(model.log_likelihood(NILE).item())


@pytest.mark.parametrize(
    ("move", "look", "drift"), [(0.9, 1.0, 1.0), (np.array([[0.95, 1], [0, 0.8]]), np.eye(2), np.diag([1, 0.2]))]
)
def test_a_hidden_number_keeps_its_scale(move, look, drift):
    truth = system(move, look, drift, drift, 25.0)
    rows = truth.sample(400, seed=1)
    table, levels = rows.filter(like="flow"), rows.filter(like="level").to_numpy()
    fitted = truth.fit(table)
    found = fitted.smooth(table, targets="level").to_numpy()[:, ::2]
    np.testing.assert_allclose(found.std(axis=0), levels.std(axis=0), rtol=0.25)
    assert fitted.converged
    assert fitted.log_likelihood(table).item() > truth.fit(table, max_iterations=20).log_likelihood(table).item()


@pytest.mark.parametrize(
    ("times", "right", "wrong"),
    [
        ([2001, 2002, 2003], [2004, 2005], [2010, 2011]),
        ([0.1, 0.2, 0.3], [0.4, 0.5], [0.3, 0.4]),
        (pd.to_timedelta([1, 2, 3], "s"), pd.to_timedelta([4, 5], "s"), pd.to_timedelta([5, 6], "s")),
    ],
)
@pytest.mark.parametrize("place", [lambda table: table, lambda table: table.set_index("time")])
def test_the_times_of_the_future_are_those_of_the_forecast(times, right, wrong, place):
    model, table = system(), place(pd.DataFrame({"time": times, "flow": 1.0}))
    assert model.forecast(table, 2, future=place(pd.DataFrame({"time": right, "flow": 5.0})))["flow", "mean"].min() == 5
    with pytest.raises(b8.EvidenceError, match="future has other times"):
        model.forecast(table, 2, future=place(pd.DataFrame({"time": wrong, "flow": 5.0})))


@pytest.mark.parametrize("step", ["h", "D", "W", "M", "2M", "Q", "Y-JUN"])
@pytest.mark.parametrize("rows", [1, 2])
def test_periods_are_continued_however_few(step, rows):
    periods = pd.period_range("2020-01-31", periods=rows + 2, freq=step)
    assert system().forecast(pd.DataFrame({"flow": 1.0}, periods[:rows]), 2).index.equals(periods[rows:])


def test_one_row_is_continued_by_the_step_that_the_model_knows():
    table = pd.DataFrame({"year": np.arange(1900, 2100, 2), "flow": NILE["flow"].to_numpy()})
    assert system().fit(table, max_iterations=1).forecast(table[:1], 2).index.tolist() == [1902, 1904]
