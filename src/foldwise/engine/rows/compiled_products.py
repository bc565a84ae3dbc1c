"""Products of a block's sparse columns with many models, in place. Importing this loads Numba.

Each stored entry adds a multiple of one short row to another, eight numbers at a time. The last
eight may run on into the next row, where they read what is then ignored, or add zeros.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from foldwise.numerics.arrays import Array
from foldwise.system.compiling import compiled

_LANES, _ROWS_PER_TILE = 8, 512


def _add_lanes_code(_: Any, out: Any, at: Any, factor: Any, source: Any, start: Any) -> Any:
    """out[at : at + 8] += factor * source[start : start + 8], as one vector operation."""
    from llvmlite import ir  # type: ignore[import-untyped]
    from numba import types

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, index = ir.VectorType(context.get_value_type(out.dtype), _LANES), ir.IntType(32)

        def address(position: int) -> Any:
            array = context.make_array(signature.args[position])
            data = array(context, builder, arguments[position]).data
            first = builder.gep(data, [arguments[position + 1]])
            return builder.bitcast(first, vector.as_pointer())

        number = context.cast(builder, arguments[2], factor, out.dtype)
        single = builder.insert_element(vector(None), number, index(0))
        spread = builder.shuffle_vector(single, single, ir.VectorType(index, _LANES)(None))
        target, fused = address(0), ("contract",)
        product = builder.fmul(spread, builder.load(address(3), align=1), flags=fused)
        total = builder.fadd(builder.load(target, align=1), product, flags=fused)
        builder.store(total, target, align=1)

    return types.void(out, types.intp, factor, source, types.intp), build


_add_lanes = intrinsic(_add_lanes_code)


@compiled
def add_product(
    out: Array, starts: Array, indices: Array, values: Array, columns: Array, matrix: Array
) -> None:
    """out += S @ matrix[columns], for S in CSR form. Both matrices are C-ordered, of one type."""
    models, flat = matrix.shape[1], matrix.reshape(-1)
    padded = -(-models // _LANES) * _LANES
    row = np.empty(padded, matrix.dtype)
    for i in range(len(out)):
        row[:] = 0
        for entry in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            first, value = columns[np.uint32(indices[entry])] * models, values[entry]
            if first + padded <= len(flat):
                for m in range(0, padded, _LANES):
                    _add_lanes(row, m, value, flat, first + m)
            else:
                for m in range(models):
                    row[m] += value * flat[first + m]
        for m in range(models):
            out[i, m] += row[m]


@compiled
def add_transposed_product(
    out: Array, starts: Array, indices: Array, values: Array, columns: Array, matrix: Array
) -> None:
    """out[columns] += Sᵀ @ matrix, with the arguments of `add_product`."""
    models, flat = out.shape[1], out.reshape(-1)
    padded = -(-models // _LANES) * _LANES
    row = np.zeros(padded, out.dtype)
    for i in range(len(matrix)):
        for m in range(models):
            row[m] = matrix[i, m]
        for entry in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            first, value = columns[np.uint32(indices[entry])] * models, values[entry]
            if first + padded <= len(flat):
                for m in range(0, padded, _LANES):
                    _add_lanes(flat, first + m, value, row, m)
            else:
                for m in range(models):
                    flat[first + m] += value * row[m]


@compiled
def add_sparse_cross(out: Array, columns: Array, values: Array, dense: Array, w: Array) -> None:
    """The sparse columns' part of `Block.add_half_cross`. `columns` and `values` are (rows,
    slots)."""
    rows, slots = columns.shape
    for start in range(0, rows, _ROWS_PER_TILE):
        for a in range(slots):  # one slot at a time keeps its rows of `out` in cache
            for i in range(start, min(start + _ROWS_PER_TILE, rows)):
                line, weighted = out[columns[i, a]], w[i] * values[i, a]
                line[0] += weighted
                for j in range(dense.shape[1]):
                    line[1 + j] += weighted * dense[i, j]
                line[columns[i, a]] += weighted * values[i, a] / 2
                for b in range(a):
                    line[columns[i, b]] += weighted * values[i, b]


@compiled
def sparse_form(matrix: Array, columns: Array, values: Array, dense: Array) -> Array:
    """The sparse columns' part of `Block.quadratic_form`. `dense` begins with the constant."""
    total = np.zeros(len(columns))
    for i in range(len(columns)):
        for a in range(columns.shape[1]):
            line = matrix[columns[i, a]]
            own = line[columns[i, a]] * values[i, a] / 2
            for j in range(dense.shape[1]):
                own += line[j] * dense[i, j]
            for b in range(a):
                own += line[columns[i, b]] * values[i, b]
            total[i] += 2 * own * values[i, a]
    return total
