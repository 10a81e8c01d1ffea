"""`Validation`."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import ModelError
from ..model.checks import whole_number
from ..model.documentation import Captions
from ..model.names import Matcher
from ..runtime import notebook
from ..runtime.arrays import Floats
from ..runtime.wording import columns, listing, printable
from ..tabular.frames import state_index

if TYPE_CHECKING:
    import pandas as pd

SCORES = ["accuracy", "log_loss", "brier", "auc", "r2", "coverage"]
MOST_TARGETS_SHOWN, _MOST_STATES_SHOWN, _WORST_SHOWN = 4, notebook.MOST_COLUMNS - 1, 5


class Judged(NamedTuple):
    """One target. `badness` is by row: infinite for an impossible one, and NaN where the target is unknown.

    The last three tables are made when they are asked for.
    """

    scores: Mapping[str, float]
    predictions: "pd.DataFrame"
    badness: Floats
    calibration: Callable[[], "pd.DataFrame"]
    confusion: Callable[[], "pd.DataFrame"] | None = None
    roc: Callable[[], "pd.DataFrame"] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """How well a model predicts some columns of a table. It prints, and `draw` shows its curves. See `validate`.

    A method needs no `target` if there is only one. `exact` is False if numbers were cut into intervals.
    """

    judged: Mapping[Hashable, Judged]
    evidence: "pd.DataFrame"
    captions: Captions
    method: str
    notes: tuple[str, ...]
    exact: bool
    find_picture: Callable[["Validation"], str]

    @property
    def scores(self) -> "pd.DataFrame":
        """A row for each target. `r2` and `coverage` are NaN for one with plain states, and the rest for a number."""
        rows = [[each.scores.get(score, math.nan) for score in SCORES] for each in self.judged.values()]
        import pandas as pd

        return pd.DataFrame(rows, state_index(list(self.judged), "target"), SCORES)

    @property
    def counts(self) -> "pd.DataFrame":
        """For each target, how many rows were `scored`, had it `unknown`, or were `impossible` whatever its value."""
        rows = []
        for each in self.judged.values():
            unknown, impossible = int(np.isnan(each.badness).sum()), int(np.isposinf(each.badness).sum())
            rows.append([len(each.badness) - unknown - impossible, unknown, impossible])
        import pandas as pd

        return pd.DataFrame(rows, state_index(list(self.judged), "target"), ["scored", "unknown", "impossible"])

    def _of(self, target: Any) -> Judged:
        names = list(self.judged)
        if (at := 0 if target is None and len(names) == 1 else Matcher(names).find(target)) is None:
            raise ModelError(f"Name one of the targets: {listing(names)}.")
        return self.judged[names[at]]

    def predictions(self, target: Any = None) -> "pd.DataFrame":
        """For each row, the `actual` and `predicted` state and the `probability` of the actual one.

        A number has its `value`, the predicted `mean`, and the `low` and `high` ends of the central 90%.
        """
        return self._of(target).predictions.copy()

    def worst(self, target: Any = None, count: int = 10) -> "pd.DataFrame":
        """The predictions and the evidence of the rows whose state was least probable, or whose mean was farthest off.

        Impossible rows come first.
        """
        judged = self._of(target)
        known = np.flatnonzero(~np.isnan(judged.badness))
        rows = known[np.argsort(-judged.badness[known], kind="stable")[: whole_number(count, "count", 0)]]
        parts = [part.iloc[rows].reset_index(drop=True) for part in (judged.predictions, self.evidence)]
        import pandas as pd

        return pd.concat(parts, axis=1).set_axis(self.evidence.index[rows])

    def confusion(self, target: Any = None) -> "pd.DataFrame":
        """How many cases of each actual state, a row, had each most probable state, a column."""
        return _for_states(self._of(target).confusion, "confusion matrix")

    def roc(self, target: Any = None) -> "pd.DataFrame":
        """Each state's curve against the others: the `false_positives` and `true_positives` as rates."""
        return _for_states(self._of(target).roc, "ROC curve")

    def calibration(self, target: Any = None) -> "pd.DataFrame":
        """For each state and tenth of probability, the mean `predicted`, the share `observed`, and the `cases`.

        For a number, `predicted` is the probability of a central interval, and `observed` the share that fell in it.
        """
        return self._of(target).calibration()

    def _score_rows(self) -> list[list[str]]:
        scores = self.scores.dropna(axis=1, how="all")
        rows = [
            [self.captions.node(name), f"{count:,}", *("" if math.isnan(each) else f"{each:.3f}" for each in own)]
            for name, count, own in zip(self.judged, self.counts["scored"], scores.to_numpy(), strict=True)
        ]
        return [["target", "rows", *scores.columns], *rows]

    def _details(self) -> list[tuple[str, list[list[str]]]]:
        """Small tables, each after its caption."""
        details = []
        for name, judged in list(self.judged.items())[:MOST_TARGETS_SHOWN]:
            title, confusion = self.captions.node(name), judged.confusion() if judged.confusion else None
            if confusion is not None and len(confusion) <= _MOST_STATES_SHOWN:
                states = [self.captions.state(name, state) for state in confusion.index]
                cells = [[f"{each:,.10g}" for each in row] for row in confusion.to_numpy().round(2)]
                rows = [["actual", *states], *([state, *own] for state, own in zip(states, cells, strict=True))]
                details.append((f"{title}: cases by their actual state, and by the state predicted", rows))
            worst = self.worst(name, _WORST_SHOWN).iloc[:, : judged.predictions.shape[1]]
            rows = [
                [str(label), *(self._cell(name, *pair) for pair in zip(worst.columns, own, strict=True))]
                for label, own in zip(worst.index, worst.to_numpy(object), strict=True)
            ]
            details.append((f"{title}: the worst cases", [["row", *worst.columns], *rows]))
        return details

    def _cell(self, target: Hashable, column: str, value: Any) -> str:
        if isinstance(value, float) and math.isnan(value):
            return "impossible" if column in ("predicted", "mean") else ""
        if column in ("actual", "predicted", "fold"):
            return str(value) if column == "fold" else self.captions.state(target, value)
        return f"{value:.3g}" if column == "probability" else f"{value:.6g}"

    def __repr__(self) -> str:
        tables = [(self.method, self._score_rows()), *self._details()]
        parts = [f"{printable(caption)}\n{columns(rows, right=range(1, len(rows[0])))}" for caption, rows in tables]
        return "\n\n".join([*parts, *map(printable, self.notes)])

    def _repr_html_(self) -> str:
        heading, *scores = self._score_rows()
        first = notebook.table(self.method, heading, scores, len(scores), "\n".join(self.notes))
        rest = (notebook.table(caption, rows[0], rows[1:], len(rows) - 1) for caption, rows in self._details())
        return first + self.find_picture(self) + "".join(rest)


def _for_states(make: Callable[[], "pd.DataFrame"] | None, what: str) -> "pd.DataFrame":
    if make is None:
        raise ModelError(f"This target is a number, so it has no {what}. See its calibration and its worst cases.")
    return make()
