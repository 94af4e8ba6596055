"""A user's own summary of a study's data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from abcsn.errors import InputError, some_of
from abcsn.summaries.columns import FIT_DETAILS, Columns, KnownColumns, with_missing_values
from abcsn.summaries.inputs import SummaryInputs
from abcsn_sim.arrays import Floats
from abcsn_sim.catalogue import Catalogue

# From columns [data set, supernova] to an array [data set] or [data set, k], or a dict of those.
UserSummary = Callable[[Mapping[str, Any]], ArrayLike | Mapping[str, ArrayLike]]

_UNNAMED = "summary"


@dataclass(frozen=True)
class CustomSummary:
    function: UserSummary
    known: KnownColumns
    names: list[str]
    reads_fit_details: bool  # such as chi2, which simulations keep only on request

    @classmethod
    def of(cls, function: UserSummary, inputs: SummaryInputs) -> Self:
        """Try the function on the real data, to learn what it reads and what it returns."""
        known = KnownColumns(inputs.surveys)
        columns = Columns(inputs.observed.data_sets([0]), known)
        with np.errstate(divide="ignore", invalid="ignore"):
            names, observed = _named_features(function(columns), 1)
        if not (finite := np.isfinite(observed[0])).all():
            message = f"summary: not finite for the data: {some_of(np.array(names)[~finite])}"
            if incomplete := with_missing_values(columns):
                message += f"; missing values are NaN in {', '.join(incomplete)}"
            raise InputError(message)
        return cls(function, known, names, not FIT_DETAILS.keys().isdisjoint(list(columns)))

    def __call__(self, catalogue: Catalogue) -> Floats:
        """Features [data set, feature]. The user's function never sees a data set that failed."""
        catalogue = catalogue.on_host()
        complete = catalogue.complete
        features = np.full((len(catalogue), len(self.names)), np.nan)
        if complete.any():
            returned = self.function(Columns(catalogue.data_sets(complete), self.known))
            names, values = _named_features(returned, int(complete.sum()))
            if names != self.names:
                raise InputError(
                    "summary: it must return the same features for all data sets, but gave "
                    f"{some_of(self.names)} for the data and {some_of(names)} for simulations"
                )
            features[complete] = values
        return features


def _named_features(returned: object, data_sets: int) -> tuple[list[str], Floats]:
    """What a user's function returned, as names and an array [data set, feature]."""
    is_named = isinstance(returned, Mapping)
    parts = returned if isinstance(returned, Mapping) else {_UNNAMED: returned}
    names: list[str] = []
    blocks = []
    for name, part in parts.items():
        what = f"'{name}' must have" if is_named else "it must return"
        try:
            block = np.array(part, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"summary: {what} an array of numbers") from None
        if block.ndim not in (1, 2) or len(block) != data_sets:
            raise InputError(
                f"summary: {what} one row for each of {data_sets} data sets, "
                f"not shape {block.shape}"
            )
        blocks.append(block[:, None] if block.ndim == 1 else block)
        if is_named and block.ndim == 1:
            names.append(str(name))
        else:
            names += [f"{name} {index}" for index in range(blocks[-1].shape[1])]
    if not names:
        raise InputError("summary: it returned no features")
    return names, np.hstack(blocks)
