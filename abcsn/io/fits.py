"""Opening FITS files."""

import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from abcsn.errors import InputError
from abcsn.files import note_read

_DAMAGED_FILE_ERRORS = (
    OSError,
    EOFError,
    zlib.error,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
)


def is_fits(path: Path) -> bool:
    return bool(re.search(r"\.fits?(\.gz)?$", path.name, re.IGNORECASE))


@contextmanager
def open_fits(path: Path, expected: str) -> Iterator[Any]:
    """The file's HDUs. A missing key or damaged data, met in the block, raises InputError."""
    from astropy.io import fits
    from astropy.utils.exceptions import AstropyWarning

    note_read(path)
    try:
        with warnings.catch_warnings():
            # SNANA's column names and header cards are not all standard.
            warnings.simplefilter("ignore", AstropyWarning)
            with fits.open(path, memmap=False, decompress_in_memory=True) as file:
                yield file
    except InputError:
        raise
    except (*_DAMAGED_FILE_ERRORS, fits.VerifyError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read as {expected}: {cause}") from None
