"""The arrays that kernels read and write."""

from typing import NamedTuple

from abcsn_sim.arrays import Floats, Ints

# Columns of a catalogue[simulation, column, supernova]. The catalogue level has the first nine.
MB, X1, C, VAR_MB, VAR_X1, VAR_C, COV_MB_X1, COV_MB_C, COV_X1_C = range(9)
T0, VAR_T0, CHI2, NDOF, MWEBV, SNR1, SNR2, SNR3, EARLIEST, LATEST = range(9, 19)
TRUE_MB, TRUE_X1, TRUE_C = range(19, 22)
SALT_COLUMNS, FIT_COLUMNS, ALL_COLUMNS = 9, 19, 22

# Columns of a tally[simulation, stage]: how many tries got as far as each stage.
TRIED, SELECTED, OBSERVED, FITTED, CONVERGED, KEPT = range(6)
STAGES = ("tried", "selected on peak", "in season", "detected and fitted", "converged", "kept")

# Flux tables have one knot a day, as the SALT models do, and a spare knot at each end.
FIRST_PHASE, LAST_PHASE = -20, 50
KNOTS = LAST_PHASE - FIRST_PHASE + 3
CURVE_LENGTH = 160  # M0 and M1 interleaved, padded to whole vector registers
VARIANCE_KNOTS_PER_DAY = 4
WAVELENGTH_NODES = 10
LOG_Z_STEP = 0.001
ZERO_POINT = 27.5  # of all fluxes, in the AB system
MB_AT_UNIT_X0 = 10.635  # SNANA's convention


class FluxTables(NamedTuple):
    """A SALT model integrated through some bands, on a lattice in ln(1+z).

    Each band is split into wavelength nodes, so that any smooth reddening is a weighted sum.
    """

    first_log_z: float
    curves: Floats  # [z, band, node, 2 * knot + component], for mB = ZERO_POINT
    waves: Floats  # [band, node], Å in the observer's frame
    colour_law: Floats  # [z, band, node], optical depth per unit c
    dust_law: Floats  # [band, node], optical depth per unit Milky Way E(B-V)
    variance: Floats  # [z, band, phase, (three powers of x1, M0, M1)], without reddening
    dispersion: Floats  # [z, band], the relative variance shared by a band's epochs
    z_covered: Floats  # [band, (low, high)], where the model spans the band
    z_fitted: Floats  # [band, (low, high)], where the fit uses the band
    fit_phases: tuple[float, float]


class Visits(NamedTuple):
    """A cadence library. Rows are ordered by entry, then band, then time."""

    first_row: Ints  # [entry, band + 1]
    time: Floats
    sky_variance: Floats  # of the search image, in flux units
    flux_per_electron: Floats
    zero_point_variance: Floats  # relative
    template_error: Floats
    template: Ints  # rows with one number share one template deviate
    peak_range: Floats  # [entry, (earliest, latest)]
    cumulative_weight: Floats  # [entry + 1]
    mwebv: Floats  # [entry]


class Workspace(NamedTuple):
    """One light curve in the making, and the model curves that go with it."""

    curves: Floats  # [band, CURVE_LENGTH], at one redshift, colour and Milky Way dust
    colour_slopes: Floats  # their derivative in c, less the band's mean
    reddening: Floats  # [band, (mean of the colour law, its variance)]
    node_weights: Floats
    first_epoch: Ints  # [band + 1]
    first_row: Ints  # [band], the cadence row of the band's first epoch
    phase: Floats
    flux: Floats
    flux_variance: Floats
    matrix: Floats  # [5, 5], the normal equations or their solution
    curvature: Floats  # [5, 5]
    result: Floats  # [ALL_COLUMNS]


class Supernova(NamedTuple):
    """The SALT parameters of one supernova, with its redshift and foreground dust."""

    z: float
    t0: float
    mB: float
    x1: float
    c: float
    mwebv: float


class Populations(NamedTuple):
    """What supernovae are drawn from, for each simulation of a batch."""

    magnitude: Floats  # [simulation, supernova], the mean mB at x1 = c = 0
    grey_variance: Floats  # [simulation, supernova]
    alpha: Floats
    beta: Floats
    x1_mean: Floats
    x1_sigma: Floats
    c_mean: Floats
    c_sigma: Floats


class Filters(NamedTuple):
    """A survey's selection function and cuts."""

    band: int  # whose true peak magnitude is selected on; negative for the measured mB
    m50: float  # infinite without a probit
    width: float
    magnitudes: Floats  # an efficiency table; empty without one
    efficiencies: Floats
    bounds: Floats  # [column, (low, high)]
    chi2_bounds: Floats  # [degrees of freedom, (low, high)]


class Sites(NamedTuple):
    """Where a survey's supernovae are."""

    z: Floats  # heliocentric
    mwebv: Floats  # NaN takes the cadence entry's
    entries: Ints  # [supernova, (first, stop)], the cadence entries that it may use
    order: Ints  # by falling redshift, which keeps the flux tables in cache


class Patience(NamedTuple):
    """When a simulation is given up. Its supernovae share the tries and the light curves."""

    tries: int
    light_curves: int
    repeat: bool = True  # otherwise each supernova is tried once, as in a real survey
