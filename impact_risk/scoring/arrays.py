"""Array types, and how kernels are compiled and spread over threads."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
"""One row a patient and one column an input, in C order. NaN is unknown."""
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
# Numba checks signed indices for wrap-around on every look-up, and unsigned ones never.
Indices = NDArray[np.uint32]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_ROWS_A_TASK = 4096
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:12]


def kernel(function: _Function) -> _Function:
    """Compile with Numba. Without fast-math, sums keep their order, so that answers never vary."""
    # Numba's cache watches only a kernel's own file, and would keep old copies of what it imports.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def as_matrix(values: NDArray[Any], columns: int) -> Matrix:
    """Kernels do not check bounds, so nothing of another shape may reach them."""
    if values.ndim != 2 or values.shape[1] != columns:
        raise ValueError(f"expected a matrix of {columns} columns, not one of shape {values.shape}")
    return np.ascontiguousarray(values, dtype=np.float32)


def over_rows(
    run: Callable[..., None], fixed: tuple[Any, ...], by_row: tuple[NDArray[Any], ...], threads: int
) -> None:
    """Call `run(*fixed, *by_row)`, on slices of the rows where there are threads to share them."""
    rows = len(by_row[0])
    if threads == 1 or rows <= _ROWS_A_TASK:
        run(*fixed, *by_row)
        return

    def run_slice(start: int) -> None:
        run(*fixed, *(array[start : start + _ROWS_A_TASK] for array in by_row))

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(run_slice, range(0, rows, _ROWS_A_TASK)))
