"""What a process has used of the machine."""

import resource
import sys


def mebibytes(usage):
    """The peak memory in a result of `getrusage` or `wait4`."""
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def peak_mebibytes():
    return mebibytes(resource.getrusage(resource.RUSAGE_SELF))
