"""Compiled for eight lanes, each function does what its definition does for one.

CI also runs this file alone, with the lowest numba and for a processor without AVX.
"""

import numba
import numpy as np
import pytest

from abcsn_sim.kernels import lanes
from abcsn_sim.kernels.jit import register_inlined
from abcsn_sim.kernels.lanes import load, single, store

COUNT = 21  # the last vector is part empty


def each_lane(x, y, dates, table, out):
    lanes.align_stack()
    for i in range(0, COUNT, lanes.width()):
        inside = lanes.before(i, COUNT)
        lanes.prefetch(x, i + 1000)
        a, b = lanes.load_where(inside, x, i), load(y, i)
        mask = ((a < b) & (a >= single(-1))) | ((a > single(2)) & (b <= single(0.5)))
        store(out[0], i, lanes.where(mask, single(2) * a - b / a, b + single(1)))
        store(out[1], i, lanes.exp(single(20) * a))
        store(out[2], i, lanes.sqrt(b) + lanes.log(b))
        store(out[3], i, lanes.maximum(a, single(0)) + lanes.minimum(a, b))
        store(out[4], i, lanes.load_less(inside, dates, i, 60000.0))
        four = lanes.four_at(table, lanes.floor(single(50) * b), 3)
        for k in range(4):
            store(out[5 + k], i, four[k])


def across_lanes(x):
    sums, most, positive = lanes.spread(0), lanes.spread(-9), 0
    for i in range(0, COUNT, lanes.width()):
        a = lanes.load_where(lanes.before(i, COUNT), x, i)
        sums += a
        most = lanes.maximum(most, a)
        positive += lanes.count(a > single(0))
    first = lanes.first_lane(load(x, 3))
    return lanes.total(sums), lanes.largest(most), positive, first


def compiled(function):
    register_inlined()
    return numba.njit(function)


def test_the_cpu_has_eight_lanes():
    assert compiled(lambda: lanes.width())() == lanes.CPU_WIDTH == 8


def test_each_lane_gets_what_it_would_alone():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-3, 3, COUNT).astype("f4"), rng.uniform(0.01, 1, 24).astype("f4")
    inputs = x, y, 60000 + rng.uniform(0, 1, COUNT), rng.normal(size=60).astype("f4")
    expected, found = np.zeros((2, 9, 24), "f4")
    each_lane(*inputs, expected)
    compiled(each_lane)(*inputs, found)
    np.testing.assert_allclose(found[:, :COUNT], expected[:, :COUNT], rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(found[1, :COUNT], expected[1, :COUNT], rtol=1e-5)


def test_sums_and_counts_run_across_the_lanes():
    x = np.random.default_rng(0).normal(size=COUNT).astype("f4")
    expected = x.sum(), x.max(), (x > 0).sum(), x[3]
    assert compiled(across_lanes)(x) == pytest.approx(expected, abs=1e-5)
    assert across_lanes(x) == pytest.approx(expected, abs=1e-5)
