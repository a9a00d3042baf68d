"""A vector of eight float64 lanes for kernels, with `+ - * /` and comparisons that return masks.

Numba vectorises a sum only if it may reorder it, which would make results depend on the processor, and its
vector loops are no faster at five features. These vectors always add in the same order. `where`, `minimum`,
`maximum`, `sqrt` and `log` are element-wise, as in NumPy.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from streamgauge.arrays import Floats
from streamgauge.kernel import inline

LANES = 8
Vector = Any

_INDEX = ir.IntType(32)
_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INT64S = ir.VectorType(ir.IntType(64), LANES)
_INDICES = ir.VectorType(_INDEX, LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


class _VectorType(types.Type):  # type: ignore[misc]
    """The Numba type of a vector or a mask."""


_VECTOR, _MASK = _VectorType("vector"), _VectorType("mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, _FLOATS if numba_type == _VECTOR else _BITS)


def round_up_to_vector(length: int) -> int:
    return -(-length // LANES) * LANES


def create_aligned_zeros(*shape: int) -> Floats:
    """Allocate zeros aligned to a cache line, since a vector that straddles two lines costs double.

    `load` may read one element before the first and one after the last.
    """
    size = math.prod(shape)
    memory = np.zeros(size + 2 * LANES)
    first = LANES - memory.ctypes.data // memory.itemsize % LANES
    return memory[first : first + size].reshape(shape)


def _emit_bounds_check(context: Any, builder: Any, offset: Any, size: Any, margin: int) -> None:
    """Raise IndexError if a vector at `offset` extends more than `margin` elements outside the array."""
    valid_count = builder.add(size, size.type(2 * margin - LANES + 1))
    cgutils.do_boundscheck(context, builder, builder.add(offset, size.type(margin)), valid_count)


def _register_intrinsic(function: Any, emit: Callable[..., Any], result: Any, *parameters: Any) -> None:
    """Compile calls of `function` to the IR that `emit` builds. A scalar passed as a vector is broadcast."""

    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = []
        for value, actual_type, expected_type in zip(arguments, signature.args, parameters, strict=True):
            if expected_type is types.Array:
                array = context.make_array(actual_type)(context, builder, value)
                value = array.data
                if context.enable_boundscheck:
                    offset = context.cast(builder, arguments[1], signature.args[1], types.int64)
                    _emit_bounds_check(context, builder, offset, array.nitems, int(function is load))
            elif expected_type == _VECTOR and actual_type != _VECTOR:
                value = _emit_broadcast(builder, context.cast(builder, value, actual_type, types.float64))
            else:
                value = context.cast(builder, value, actual_type, expected_type)
            values.append(value)
        result_value = emit(builder, *values)
        return context.get_dummy_value() if result is types.none else result_value

    def infer_type(*actual: Any) -> Any:
        return result if function.__module__ == __name__ or _VECTOR in actual or _MASK in actual else None

    typers = (lambda a: infer_type(a), lambda a, b: infer_type(a, b), lambda a, b, c: infer_type(a, b, c))
    type_callable(function)(lambda context: typers[len(parameters) - 1])
    if function.__module__ == __name__:
        lower_builtin(function, types.VarArg(types.Any))(lower_call)
    else:
        for pair in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(function, *pair)(lower_call)


def _intrinsic(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register an IR emitter. Kernels call it without its first argument, the LLVM builder."""

    def register_emitter(emit: Callable[..., Any]) -> Callable[..., Any]:
        _register_intrinsic(emit, emit, result, *parameters)
        return emit

    return register_emitter


def _emit_broadcast(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, value, _INDEX(0)), empty, _INDICES(None))


def _emit_address(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _FLOATS.as_pointer())


def _register_operators() -> None:
    for name, code in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
        for function in (getattr(operator, name), getattr(operator, "i" + name)):
            _register_intrinsic(function, getattr(ir.IRBuilder, code), _VECTOR, _VECTOR, _VECTOR)
    for name, sign in (("lt", "<"), ("gt", ">"), ("ge", ">="), ("eq", "==")):
        compare = lambda builder, a, b, sign=sign: builder.fcmp_ordered(sign, a, b)  # noqa: E731
        _register_intrinsic(getattr(operator, name), compare, _MASK, _VECTOR, _VECTOR)
    _register_intrinsic(operator.and_, ir.IRBuilder.and_, _MASK, _MASK, _MASK)


_register_operators()


@_intrinsic(_VECTOR, types.Array, types.int64)
def load(builder: Any, data: Any, offset: Any) -> Any:
    return builder.load(_emit_address(builder, data, offset), align=8)


@_intrinsic(types.none, types.Array, types.int64, _VECTOR)
def store(builder: Any, data: Any, offset: Any, values: Any) -> None:
    builder.store(values, _emit_address(builder, data, offset), align=8)


@_intrinsic(_VECTOR, _VECTOR)
def broadcast(builder: Any, value: Any) -> Any:
    return value


@_intrinsic(_VECTOR, _MASK, _VECTOR, _VECTOR)
def where(builder: Any, mask: Any, selected: Any, otherwise: Any) -> Any:
    return builder.select(mask, selected, otherwise)


@_intrinsic(_VECTOR, _VECTOR, _VECTOR)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """Return `b` where `a` is NaN, as `maximum` does."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_intrinsic(_VECTOR, _VECTOR, _VECTOR)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_intrinsic(types.float64, _VECTOR, types.int64)
def get_lane(builder: Any, values: Any, index: Any) -> Any:
    return builder.extract_element(values, index)


@_intrinsic(_VECTOR, _VECTOR, types.int64, types.float64)
def replace_lane(builder: Any, values: Any, index: Any, value: Any) -> Any:
    selected = builder.icmp_signed("==", _INT64S(list(range(LANES))), _emit_broadcast(builder, index))
    return builder.select(selected, _emit_broadcast(builder, value), values)


@_intrinsic(types.float64, _VECTOR)
def sum_lanes(builder: Any, values: Any) -> Any:
    for half in (4, 2, 1):
        partners = _INDICES([index ^ half for index in range(LANES)])
        values = builder.fadd(values, builder.shuffle_vector(values, values, partners))
    return builder.extract_element(values, _INDEX(0))


@_intrinsic(types.int64, _MASK)
def count_true(builder: Any, mask: Any) -> Any:
    return builder.ctpop(builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64)))


@_intrinsic(_VECTOR, _VECTOR)
def sqrt(builder: Any, values: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.sqrt.v{LANES}f64")
    return builder.call(function, [values])


def _emit_exponent(builder: Any, values: Any) -> Any:
    shifted_bits = builder.sub(builder.bitcast(values, _INT64S), _INT64S([_SQRT_HALF_BITS] * LANES))
    return builder.ashr(shifted_bits, _INT64S([52] * LANES))


@_intrinsic(_VECTOR, _VECTOR)
def _get_exponent(builder: Any, values: Any) -> Any:
    return builder.sitofp(builder.trunc(_emit_exponent(builder, values), _INDICES), _FLOATS)


@_intrinsic(_VECTOR, _VECTOR)
def _get_mantissa(builder: Any, values: Any) -> Any:
    """Return the mantissa, scaled to [sqrt(1/2), sqrt(2))."""
    shifted = builder.shl(_emit_exponent(builder, values), _INT64S([52] * LANES))
    return builder.bitcast(builder.sub(builder.bitcast(values, _INT64S), shifted), _FLOATS)


@inline
def log(values: Vector) -> Vector:
    """Compute log within 1e-9, by the series of 2 artanh. Zero gives about -709, so `x * log(x)` is 0."""
    mantissa = _get_mantissa(values)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    series = 2.0 + z * (2 / 3) + z * z * (2 / 5 + z * (2 / 7 + z * (2 / 9)))
    return _get_exponent(values) * 0.6931471805599453 + s * series
