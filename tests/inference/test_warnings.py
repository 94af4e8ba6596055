"""Warnings are strings to a reader, and have a kind for code."""

import json
import pickle

import numpy as np

from abcsn.inference.verdict import with_misfit
from abcsn.posterior import Posterior, RunWarning


def posterior_with(*warnings):
    return Posterior(("a",), np.zeros((2, 1)), 0.0, "", True, warnings)


def test_warnings_are_dropped_by_kind_and_not_by_text():
    posterior = posterior_with(RunWarning("misfit", "same"), RunWarning("few-samples", "same"), "x")
    first, second = posterior.without_warnings("misfit").warnings
    assert (first.kind, second) == ("few-samples", "x")


def test_a_warning_is_stored_as_text_and_keeps_its_kind_between_processes():
    warning = RunWarning("misfit", "text")
    assert json.dumps([warning]) == '["text"]'
    copy = pickle.loads(pickle.dumps(warning))
    assert (copy, copy.kind) == ("text", "misfit")


def test_a_later_test_of_the_fit_replaces_the_earlier_warning():
    misfit = with_misfit(posterior_with("other"), 0.001, "First.")
    again = with_misfit(misfit, 0.002, "Second.")
    assert len(again.warnings) == 2 and again.warnings[0].endswith("Second.")
    assert with_misfit(misfit, 0.5, "").warnings == ("other",)
