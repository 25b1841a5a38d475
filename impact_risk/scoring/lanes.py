"""One vector operation. Numba unrolls a loop this short into scalar steps, so it is spelt out for LLVM."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from impact_risk.scoring.arrays import kernel

LANES = 8
_CACHE_LINE = 64


@kernel
def empty_lanes(rows: int, dtype: Any) -> NDArray[Any]:
    """Placed so that no row straddles two cache lines."""
    memory = np.empty(rows * LANES + _CACHE_LINE, dtype)
    skip = -np.int64(memory.ctypes.data) % _CACHE_LINE // memory.itemsize
    return memory[skip : skip + rows * LANES].reshape(rows, LANES)


def _run_totals(_: Any, totals: Any, places: Any, table: Any, rows: Any) -> Any:
    """`totals[places] = table[rows].cumsum(axis=0)`, for C-ordered arrays of LANES columns."""
    indices = types.uint32[::1]
    if (totals, places, table, rows) != (types.float64[:, ::1], indices, types.float32[:, ::1], indices):
        return None
    doubles, floats = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.FloatType(), LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        totals, places, table, rows = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def row_of(array: Any, vector: Any, indices: Any) -> Any:
            row = builder.zext(builder.load(builder.gep(indices.data, [loop.index])), loop.index.type)
            return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [row])

        total = cgutils.alloca_once_value(builder, doubles(None))  # type: ignore[no-untyped-call]
        with cgutils.for_range(builder, rows.nitems) as loop:
            addend = builder.fpext(builder.load(row_of(table, floats, rows), align=4), doubles)
            builder.store(builder.fadd(builder.load(total), addend), total)
            builder.store(builder.load(total), row_of(totals, doubles, places), align=8)

    return types.void(totals, places, table, rows), generate


run_totals: Any = intrinsic(_run_totals)
