"""The SALT light-curve fit: Newton steps on χ², with the model covariance renewed at each.

Parameters are ordered (ln amplitude, x1, c, phase shift). A band's colour dispersion is a
rank-one term of the covariance, and so is the error of the Milky Way's dust. Each is removed with
the Sherman-Morrison formula.

The curvature is the weighted residuals times the model's second derivatives. With it, errors come
from the full Hessian, as Minuit's do. Its amplitude terms are the gradient, which ends at zero.
"""

import math

import numpy as np

from abcsn_sim.arrays import Floats
from abcsn_sim.kernels import layout
from abcsn_sim.kernels.flux import (
    LOG_FLUX_PER_MAG,
    Cell,
    Four,
    Single,
    amplitude_of,
    between,
    cubic,
    knot_position,
    knots_of,
    load_colour_slopes,
    load_curves,
    plus_multiple,
    single,
)
from abcsn_sim.kernels.jit import inlined
from abcsn_sim.kernels.layout import FluxTables, Supernova, Workspace
from abcsn_sim.kernels.photometry import has_epochs

Five = tuple[Single, Single, Single, Single, Single]
KEEP, SCREEN, MARK = range(3)  # what a pass over the epochs does about outliers
Sums = tuple[Five, Five, Five, Five, Five]

FITTED_PARAMETERS = 4
# Rows and columns of the normal equations.
_AMPLITUDE, _X1, _C, _SHIFT, _RESIDUAL = range(FITTED_PARAMETERS + 1)

_MAX_STEPS = 40
_CONVERGED_CHI2 = 0.02  # the last step was 0.14σ; what remains is several times less
_NEGATIVE_FLUX_VARIANCE = 1e4  # relative; SALT's rule for ignoring an unphysical model
_NEAR_CHI2 = 25.0  # once a step gains less, the fit is near enough to trust the curvature
_STALLED_GAIN = 0.7  # a step that gains over this share of the last one's is overshooting
_LEAST_DAMPING = 0.125
_STEPS_WITH_MOVING_WINDOW = 6  # later, an epoch at the edge of the phase range would cycle
_LINEAR_COLOUR_RANGE = 0.1  # the curves are reloaded when c moves further
_STEP_LIMITS = (0.5, 2.0, 0.3, 3.0)  # of each parameter, over which the model is near linear
_MOST_RELATIVE_VARIANCE = 1e8  # keeps its powers within single precision
# Until outliers are marked, this share of each band's peak flux is added to its errors, so that
# they cannot drag the fit. It is the usual value of SNANA's FUDGEALL_ITER1_MAXFRAC.
_SCREENING_ERROR = 0.05
_MAX_WINDOW_LAG = 0.99  # days; the fitted phases lie at least one day inside the tables


@inlined
def _plus(row: Five, factor: Single, v: Five) -> Five:
    head = plus_multiple(row[:4], factor, v[:4])
    return head[0], head[1], head[2], head[3], row[4] + factor * v[4]


@inlined
def _plus_outer(sums: Sums, weight: Single, v: Five) -> Sums:
    # Only the upper triangle is read later, so the compiler drops the rest.
    return (
        _plus(sums[0], weight * v[0], v),
        _plus(sums[1], weight * v[1], v),
        _plus(sums[2], weight * v[2], v),
        _plus(sums[3], weight * v[3], v),
        _plus(sums[4], weight * v[4], v),
    )


@inlined
def _at_knot(
    table: Floats, row: int, band: int, knot: np.int64, x1: Single
) -> tuple[Single, Single]:
    """The model's variance and flux, both without reddening."""
    constant = table[row, band, knot, layout.VARIANCE_CONSTANT]
    linear = table[row, band, knot, layout.VARIANCE_LINEAR]
    square = table[row, band, knot, layout.VARIANCE_SQUARE]
    flux = table[row, band, knot, layout.FLUX_M0] + x1 * table[row, band, knot, layout.FLUX_M1]
    return constant + x1 * (linear + x1 * square), flux


@inlined
def _relative_variance(
    tables: FluxTables, row: int, band: int, phase: Single, x1: Single
) -> Single:
    """The model's variance over its squared flux."""
    interval, t = knot_position(phase, layout.VARIANCE_KNOTS_PER_DAY)
    low_variance, low_flux = _at_knot(tables.variance, row, band, np.int64(interval), x1)
    high_variance, high_flux = _at_knot(tables.variance, row, band, np.int64(interval) + 1, x1)
    flux = between(low_flux, high_flux, t)
    if flux <= 0:
        return single(_NEGATIVE_FLUX_VARIANCE)
    variance = max(between(low_variance, high_variance, t), single(0))
    return min(variance / (flux * flux), single(_MOST_RELATIVE_VARIANCE))


@inlined
def _through_magnitudes(relative_variance: Single) -> Single:
    """(1 - exp(-f)) / f for the relative error f, with exp(f) taken to its cubic term."""
    f = single(math.sqrt(relative_variance))
    series = single(1) + f * (single(0.5) + f * single(1 / 6))
    return series / (single(1) + f * series)


@inlined
def _shape(
    work: Workspace, band: int, phase: Single, x1: Single, dc: Single
) -> tuple[Four, Single, Single]:
    """The flux before its band's scale, and its derivatives.

    Returns (flux, by x1, by c, by shift), then the second derivatives by x1 and shift, and by
    shift twice.
    """
    interval, t = knot_position(phase, 1)
    slope0 = knots_of(work.colour_slopes, band, interval, 0)
    slope1 = knots_of(work.colour_slopes, band, interval, 1)
    m0 = plus_multiple(knots_of(work.curves, band, interval, 0), dc, slope0)
    m1 = plus_multiple(knots_of(work.curves, band, interval, 1), dc, slope1)
    value, per_day, bend = cubic(plus_multiple(m0, x1, m1), t)
    per_x1, per_x1_day, _ = cubic(m1, t)
    # This term is a few percent of the colour derivative, so a straight line will do.
    slope = plus_multiple(slope0, x1, slope1)
    return (value, per_x1, slope[1] + t * (slope[2] - slope[1]), -per_day), -per_x1_day, bend


@inlined
def _add_band(
    sums: Sums,
    tables: FluxTables,
    row: int,
    band: int,
    point: Four,
    centre: Single,
    window_shift: Single,
    outliers: int,
    work: Workspace,
) -> tuple[Sums, int, Five, Single]:
    """Add one band to the sums of weight * v vᵀ, where v is (gradient, residual).

    Also returns the number of epochs, and Fᵀ C⁻¹ v and Fᵀ C⁻¹ F for the band's model fluxes F.
    """
    amplitude, x1, dc, shift = point
    rules, zero = tables.rules, single(0)
    mean_law, spread = work.law_mean[band], work.law_variance[band]
    scale = amplitude * single(math.exp(dc * (single(0.5) * dc * spread - mean_law)))
    per_colour = dc * spread - mean_law
    first, last = single(rules.first_phase) + window_shift, single(rules.last_phase) + window_shift
    dispersion, added = tables.dispersion[row, band], tables.added_variance[row, band]
    least = max(single(rules.least_variance) - dispersion, zero)
    reddening = single(1)
    if rules.error_ignores_colour:
        c = centre + dc
        reddening = single(math.exp(c * (single(2) * mean_law + (centre - dc) * spread)))
    epochs = range(np.uint64(work.first_epoch[band]), np.uint64(work.first_epoch[band + 1]))
    peak = zero
    if outliers == SCREEN:
        for epoch in epochs:
            peak = max(peak, work.flux[epoch])
    screening = (single(_SCREENING_ERROR) * peak) ** 2
    before, by_flux, bends = sums, (zero, zero, zero, zero, zero), (zero, zero, zero, zero)
    used, flux_flux = 0, zero
    for epoch in epochs:
        if first < work.phase[epoch] < last and work.fitted[epoch]:
            phase = work.phase[epoch] - shift
            shape, x1_shift, shift_shift = _shape(work, band, phase, x1, dc)
            flux, per_x1, per_shift = (
                scale * shape[_AMPLITUDE],
                scale * shape[_X1],
                scale * shape[_SHIFT],
            )
            relative = reddening * _relative_variance(tables, row, band, phase, x1) + added
            relative, uncertain = max(relative, least), flux
            if rules.errors_in_magnitudes:
                uncertain *= _through_magnitudes(relative + dispersion)
            variance = work.flux_variance[epoch] + relative * uncertain * uncertain
            residual = work.flux[epoch] - flux
            whole = variance + dispersion * uncertain * uncertain
            if outliers == MARK and residual * residual > rules.outlier_chi2 * whole:
                work.fitted[epoch] = 0
                continue
            weight = single(1) / (variance + screening)
            v = flux, per_x1, scale * shape[_C] + per_colour * flux, per_shift, residual
            sums = _plus_outer(sums, weight, v)
            by_flux = _plus(by_flux, weight * uncertain, v)
            flux_flux += weight * uncertain * uncertain
            products = _products(uncertain, residual, x1_shift, shift_shift)
            bends = plus_multiple(bends, weight, products)
            used += 1
    left = single(1) / (single(1) + dispersion * flux_flux)
    shared = dispersion * left
    sums = _plus_outer(sums, -shared, by_flux)
    _add_colour_curvature(work.curvature, before, sums, per_colour, spread)
    flux_x1_shift, flux_shift_shift, residual_x1_shift, residual_shift_shift = bends
    common = shared * by_flux[_RESIDUAL]
    work.curvature[_X1, _SHIFT] += scale * (residual_x1_shift - common * flux_x1_shift)
    work.curvature[_SHIFT, _SHIFT] += scale * (residual_shift_shift - common * flux_shift_shift)
    return sums, used, _plus((zero, zero, zero, zero, zero), left, by_flux), left * flux_flux


@inlined
def _products(a: Single, b: Single, c: Single, d: Single) -> Four:
    return a * c, a * d, b * c, b * d


@inlined
def _add_colour_curvature(
    curvature: Floats, before: Sums, after: Sums, per_colour: Single, spread: Single
) -> None:
    """Colour mostly rescales a band, so its terms follow from the band's part of the gradient."""
    by_amplitude = after[_AMPLITUDE][_RESIDUAL] - before[_AMPLITUDE][_RESIDUAL]
    by_x1 = after[_X1][_RESIDUAL] - before[_X1][_RESIDUAL]
    twice_by_c = single(2) * (after[_C][_RESIDUAL] - before[_C][_RESIDUAL])
    by_shift = after[_SHIFT][_RESIDUAL] - before[_SHIFT][_RESIDUAL]
    curvature[_X1, _C] += per_colour * by_x1
    curvature[_C, _C] += (spread - per_colour * per_colour) * by_amplitude + per_colour * twice_by_c
    curvature[_C, _SHIFT] += per_colour * by_shift


@inlined
def _linearise(
    tables: FluxTables,
    cell: Cell,
    point: Four,
    centre: float,
    mwebv: float,
    window_shift: float,
    outliers: int,
    work: Workspace,
) -> tuple[Sums, int]:
    """The normal equations and the number of epochs in them; also sets `work.curvature`."""
    zero = single(0)
    zeros = (zero, zero, zero, zero, zero)
    sums = (zeros, zeros, zeros, zeros, zeros)
    for i in range(5):
        for j in range(5):
            work.curvature[i, j] = 0
    row, fraction = cell
    if fraction > 0.5:  # the model's variance is taken from the nearest row
        row += 1
    epochs, by_dust, dust_dust = 0, zeros, zero
    for band in range(work.curves.shape[0]):
        if has_epochs(work, band):
            sums, used, by_flux, flux_flux = _add_band(
                sums, tables, row, band, point, single(centre), single(window_shift), outliers, work
            )
            error = single(tables.rules.mwebv_error * mwebv * tables.mean_dust_law[band])
            by_dust = _plus(by_dust, error, by_flux)
            dust_dust += error * error * flux_flux
            epochs += used
    return _plus_outer(sums, single(-1) / (single(1) + dust_dust), by_dust), epochs


@inlined
def _newton_step(sums: Sums, prior: float, curved: bool, work: Workspace) -> bool:
    """Solve for the step into `work.matrix`; without `curved` it is a Gauss-Newton step."""
    for i in range(5):
        for j in range(i, 5):
            curvature = work.curvature[i, j] if curved else single(0)
            work.matrix[i, j] = work.matrix[j, i] = sums[i][j] - curvature
    # SNANA centres its prior on the last iteration's date, so it only narrows the error.
    work.matrix[_SHIFT, _SHIFT] += prior
    return _solve(work.matrix)


@inlined
def _solve(matrix: Floats) -> bool:
    """Gauss-Jordan in place: [[A, b], [b, χ²]] becomes [[A⁻¹, step], [.., least χ²]]."""
    for pivot in range(FITTED_PARAMETERS):
        if not matrix[pivot, pivot] > 0:
            return False
        inverse = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1
        for j in range(5):
            matrix[pivot, j] *= inverse
        for i in range(5):
            if i != pivot:
                factor = matrix[i, pivot]
                matrix[i, pivot] = 0
                for j in range(5):
                    matrix[i, j] -= factor * matrix[pivot, j]
    return True


@inlined
def _safe_fraction(matrix: Floats) -> float:
    """The share of the step over which the model stays near linear."""
    excess = 1.0
    for i in range(FITTED_PARAMETERS):
        excess = max(excess, abs(matrix[i, _RESIDUAL]) / _STEP_LIMITS[i])
    return 1 / excess


@inlined
def _centre_colour(
    tables: FluxTables, cell: Cell, c: float, mwebv: float, reload: bool, work: Workspace
) -> None:
    for band in range(work.curves.shape[0]):
        if has_epochs(work, band):
            if reload:
                load_curves(tables, cell, band, c, mwebv, work)
            load_colour_slopes(tables, cell, band, work)


@inlined
def _count_in_window(tables: FluxTables, shift: float, work: Workspace) -> int:
    first, last = single(tables.rules.first_phase + shift), single(tables.rules.last_phase + shift)
    count = 0
    for epoch in range(work.first_epoch[-1]):
        if (first < work.phase[epoch]) & (work.phase[epoch] < last) & (work.fitted[epoch] > 0):
            count += 1
    return count


@inlined
def _report_phases(tables: FluxTables, window_shift: float, shift: float, work: Workspace) -> None:
    first = single(tables.rules.first_phase + window_shift)
    last = single(tables.rules.last_phase + window_shift)
    earliest, latest = last, first
    for epoch in range(work.first_epoch[-1]):
        if first < work.phase[epoch] < last and work.fitted[epoch]:
            earliest, latest = min(earliest, work.phase[epoch]), max(latest, work.phase[epoch])
    work.result[layout.EARLIEST], work.result[layout.LATEST] = earliest - shift, latest - shift


@inlined
def _report(best: Supernova, epochs: int, work: Workspace) -> None:
    result, matrix, mag = work.result, work.matrix, -1 / LOG_FLUX_PER_MAG
    result[layout.MB], result[layout.X1], result[layout.C] = best.mB, best.x1, best.c
    result[layout.VAR_MB] = mag * mag * matrix[_AMPLITUDE, _AMPLITUDE]
    result[layout.VAR_X1] = matrix[_X1, _X1]
    result[layout.VAR_C] = matrix[_C, _C]
    result[layout.COV_MB_X1] = mag * matrix[_AMPLITUDE, _X1]
    result[layout.COV_MB_C] = mag * matrix[_AMPLITUDE, _C]
    result[layout.COV_X1_C] = matrix[_X1, _C]
    result[layout.T0] = best.t0
    result[layout.VAR_T0] = matrix[_SHIFT, _SHIFT] * (1 + best.z) ** 2
    result[layout.CHI2] = max(matrix[_RESIDUAL, _RESIDUAL], 0.0)
    result[layout.NDOF] = epochs - FITTED_PARAMETERS
    result[layout.MWEBV] = best.mwebv


@inlined
def fit(tables: FluxTables, cell: Cell, start: Supernova, work: Workspace) -> bool:
    """Fit the workspace's light curve, whose phases and curves are those of `start`.

    Returns whether it converged; if so, the answer is in `work.result`.
    """
    mB, x1, c = start.mB, start.x1, start.c
    shift = window_shift = 0.0
    centre = math.inf
    damping, last_gain = 1.0, math.inf
    matrix, prior = work.matrix, tables.rules.peak_precision * (1 + start.z) ** 2
    outliers = SCREEN if tables.rules.outlier_chi2 < math.inf else KEEP
    for epoch in range(work.first_epoch[-1]):
        work.fitted[epoch] = 1
    for step in range(_MAX_STEPS):
        if abs(c - centre) > _LINEAR_COLOUR_RANGE:
            centre = c
            _centre_colour(tables, cell, c, start.mwebv, step > 0, work)
        point = amplitude_of(mB), single(x1), single(c - centre), single(shift)
        sums, epochs = _linearise(
            tables, cell, point, centre, start.mwebv, window_shift, outliers, work
        )
        # Far from the best fit the curvature misleads, and it may leave no minimum at all.
        curved = last_gain < _NEAR_CHI2 and _newton_step(sums, prior, True, work)
        if epochs < FITTED_PARAMETERS or not (curved or _newton_step(sums, prior, False, work)):
            return False
        gain = sums[_RESIDUAL][_RESIDUAL] - matrix[_RESIDUAL, _RESIDUAL]
        if step > 1 and outliers != MARK and gain > _STALLED_GAIN * last_gain:
            damping = max(damping / 2, _LEAST_DAMPING)
        last_gain = gain
        fraction = damping * _safe_fraction(matrix)
        mB -= fraction * matrix[_AMPLITUDE, _RESIDUAL] / LOG_FLUX_PER_MAG
        x1 += fraction * matrix[_X1, _RESIDUAL]
        c += fraction * matrix[_C, _RESIDUAL]
        shift += fraction * matrix[_SHIFT, _RESIDUAL]
        window_moves = step < _STEPS_WITH_MOVING_WINDOW
        if window_moves or abs(shift - window_shift) > _MAX_WINDOW_LAG:
            window_shift = shift
        if outliers == SCREEN:
            outliers = MARK if gain < _NEAR_CHI2 else SCREEN
            continue
        outliers = KEEP
        if gain < _CONVERGED_CHI2 and _count_in_window(tables, window_shift, work) == epochs:
            t0 = start.t0 + shift * (1 + start.z)
            _report(Supernova(start.z, t0, mB, x1, c, start.mwebv), epochs, work)
            _report_phases(tables, window_shift, shift, work)
            return True
    return False
