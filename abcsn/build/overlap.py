"""Supernovae that two surveys share."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from abcsn.build.observations import Observations
from abcsn.errors import InputError, some_of
from abcsn.io.duplicates import is_iau_name, measurements, normalised_names, shared_rows
from abcsn.io.supernovae import Supernovae

_SAME_REDSHIFT = 0.001
_SAME_HOST = 0.01  # releases differ by up to this in their redshifts and velocity corrections


def check_no_overlap(by_label: Mapping[str, Observations], origin: str) -> None:
    """Refuse a row that two surveys both use, from one file or from two."""
    for (label, one), (other_label, other) in combinations(by_label.items(), 2):
        first, second = one.data.table, other.data.table
        both = f"{origin}: {label} and {other_label} both use"
        shared = np.isin(second.lines, first.lines)
        if first.path.resolve() == second.path.resolve() and shared.any():
            place = second.place(int(shared.argmax()))
            raise InputError(f"{both} {place}; split the rows with `where`")
        if one.shares_whole_error_with(other):
            continue
        if copies := shared_rows(measurements(one.data), measurements(other.data)):
            row, original = next(iter(copies.items()))
            raise InputError(
                f"{both} the same {len(copies):,} measurements, which would count twice: "
                f"{second.place(row)} repeats {first.place(original)}. Give them to one survey"
            )


def overlap_warnings(by_label: Mapping[str, Observations]) -> list[str]:
    """Supernovae that two surveys have each measured."""
    shared = [
        name
        for one, other in combinations(by_label.values(), 2)
        if not one.shares_whole_error_with(other)
        for name in _in_both(one.data, other.data)
    ]
    if not shared:
        return []
    return [
        f"Supernovae that are in two surveys, and count twice: {some_of(dict.fromkeys(shared))}. "
        "Keep each in one survey."
    ]


def _in_both(first: Supernovae, second: Supernovae) -> Iterator[str]:
    if not (first.has("name") and second.has("name")):
        rows = {tuple(row) for row in measurements(first).tolist()}
        for row, values in enumerate(measurements(second).tolist()):
            if tuple(values) in rows:
                yield second.place(row)
        return
    named = zip(normalised_names(first.names), first.names, first["z"], strict=True)
    known = {usual: (name, z) for usual, name, z in named if name}
    for usual, name, z in zip(
        normalised_names(second.names), second.names, second["z"], strict=True
    ):
        if usual in known:
            spelt, first_z = known[usual]
            # Surveys often number their supernovae, so such a name alone proves nothing.
            if abs(z - first_z) < (_SAME_HOST if is_iau_name(usual) else _SAME_REDSHIFT):
                yield name if name == spelt else f"{spelt} = {name}"
