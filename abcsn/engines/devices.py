"""The CPU or a GPU, by name."""

from abcsn.blame import blamed_on
from abcsn.errors import require_extra
from abcsn.inference.options import one_of
from abcsn_sim.device import CPU, Device


def load_device(name: str, is_here: bool) -> Device:
    """A cluster's GPUs are not here; each worker looks for its own."""
    one_of("device", name, ("cpu", "cuda"))
    if name == "cpu":
        return CPU
    require_extra("cuda", "device: cuda runs on an NVIDIA GPU, and", "numba_cuda")
    from abcsn_sim.gpu.device import Gpu, require_gpu

    if is_here:
        with blamed_on("device: cuda"):
            require_gpu()
    return Gpu()
