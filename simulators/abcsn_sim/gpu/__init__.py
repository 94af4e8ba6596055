"""The light-curve level on an NVIDIA GPU, through numba-cuda."""
