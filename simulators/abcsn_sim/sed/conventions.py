"""The units and ranges of fluxes, which files and study files must agree with."""

from abcsn_sim.kernels import layout

ZERO_POINT = layout.ZERO_POINT  # of all fluxes, in the AB system
MB_AT_UNIT_X0 = layout.MB_AT_UNIT_X0
PEAK_B = 10.51  # SALT's convention at x0 = 1, in AB magnitudes
FIRST_PHASE = layout.FIRST_PHASE  # rest-frame days
LAST_PHASE = layout.LAST_PHASE
# Absolute peak magnitudes, from superluminous supernovae to the faintest core collapses.
TRANSIENT_MAGNITUDES = (-24.0, -11.0)
