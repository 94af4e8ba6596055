"""Registers and local memory of the simulator's CUDA kernels, compiled for an H100.

It needs the extra `cuda`, whose wheels bring NVIDIA's assembler, but no GPU and no data files. It
reads no other file of this folder, and also runs under abcsn 0.3.0.
"""

import re
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import numpy as np
from numba import cuda, typeof

import abcsn
from abcsn_sim.gpu import kernels
from abcsn_sim.kernels import layout

H100 = (9, 0)
BANDS, EPOCHS, TRIGGER_EPOCHS = 4, 128, 64  # the workspace of a survey like DES
# An H100's multiprocessor gives each warp its registers in steps of 8 a thread.
REGISTERS, REGISTER_STEP, MOST_THREADS, BLOCK = 65_536, 8, 2048, 128
SURVEY = {"cadence": "des", "selection": "none", "supernovae": 10, "redshifts": [0.2, 0.3]}


def arguments():
    """The survey, and the inputs of one simulation. Only their types matter."""
    study = abcsn.Study({"level": "light-curve", "model": {"source": "builtin"}, "survey": SURVEY})
    problem = study.mock_problem if hasattr(study, "mock_problem") else study.ensemble
    survey, (inputs,) = problem.surveys[0].simulator, problem.inputs_at(study.truth())
    keys = np.zeros(1, np.uint64)
    return survey, (survey.populations(inputs, keys), survey.settings(inputs)), keys


def single_kernel():
    """That of 0.3.0."""
    survey, batch, keys = arguments()
    fixed = survey.tables, survey.visits, survey.sites, survey.filters, layout.Patience(1, 1)
    counts = np.zeros((1, 2), np.int64)
    outputs = np.zeros((1, 9, 9), np.float32), counts, counts
    yield "all", kernels.simulator(BANDS, EPOCHS, TRIGGER_EPOCHS), (*batch, *fixed, keys, *outputs)


def passes():
    from abcsn_sim.gpu.passes import Pass, Sizes, kernel_for
    from abcsn_sim.gpu.survey import first_round, light_curve_store

    survey, batch, keys = arguments()
    cuda.device_array, cuda.to_device = np.zeros, np.array  # the same types, on the host
    queues = first_round(1, np.zeros(1, bool), 9), light_curve_store(BANDS, EPOCHS, 2)
    inputs = *batch, survey.sources, (), survey.visits, survey.sites, survey.filters, keys, *queues
    for name in get_args(Pass):
        yield name, kernel_for(name, Sizes(BANDS, EPOCHS, TRIGGER_EPOCHS, False)), inputs


def assembler_report(kernel, inputs):
    ptx, _ = cuda.compile_ptx(kernel.py_func, tuple(map(typeof, inputs)), cc=H100)
    assembler = files("nvidia.cuda_nvcc") / "bin" / "ptxas"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        command = [assembler, "--verbose", "--gpu-name", "sm_90", "kernel.ptx"]
        if cap := kernel.targetoptions.get("max_registers"):
            command += ["--maxrregcount", str(cap)]
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=True
        ).stderr


def main():
    cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=H100)
    print("| Pass | Registers | Local memory, bytes | Spill stores, bytes | Most occupancy |")
    print("|---" * 5 + "|")
    for name, kernel, inputs in single_kernel() if hasattr(kernels, "simulator") else passes():
        report = assembler_report(kernel, inputs)
        registers, local, spills = (
            max(map(int, re.findall(rf"(\d+) {what}", report)))
            for what in ("registers", "bytes stack frame", "bytes spill stores")
        )
        allotted = -(-registers // REGISTER_STEP) * REGISTER_STEP
        threads = min(REGISTERS // (allotted * BLOCK) * BLOCK, MOST_THREADS)
        occupancy = threads / MOST_THREADS
        print(f"| {name} | {registers} | {local:,} | {spills:,} | {occupancy:.0%} |", flush=True)


if __name__ == "__main__":
    main()
