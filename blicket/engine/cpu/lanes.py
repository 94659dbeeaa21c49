"""Sixteen floats as one numba value, which LLVM maps to the vector registers of whichever CPU it finds.

numba's own vectoriser leaves the end of each row to scalar code, and cannot branch on a whole vector.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
INT, LONG = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"blicket.Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _suffix(lanes: Lanes) -> str:
    return f"v{WIDTH}f{lanes.dtype.bitwidth}"


def _shuffle(builder: Any, vector: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT, len(places))(places))


def _splat(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, WIDTH)(None), scalar, INT(0))
    return _shuffle(builder, vector, [0] * WIDTH)


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    """In the precision of `lanes`. A number stands for itself in every lane."""
    if not isinstance(given, Lanes):
        return _splat(builder, context.cast(builder, value, given, lanes.dtype))
    convert = builder.fpext if given.dtype < lanes.dtype else builder.fptrunc
    return convert(value, context.get_value_type(lanes))


# ---- Arithmetic


def larger(a: Any, b: Any) -> Any: ...


def smaller(a: Any, b: Any) -> Any: ...


def signed(magnitude: Any, sign: Any) -> Any: ...


def larger_magnitude(magnitude: Any, value: Any) -> Any:
    """NaN is the largest."""


def where_positive(condition: Any, value: Any) -> Any:
    """`value` in the lanes where `condition` is above 0, and 0 in the others."""


def _widest(a: Any, b: Any) -> Lanes | None:
    return max((x for x in (a, b) if isinstance(x, Lanes)), key=lambda lanes: lanes.dtype, default=None)


def _lanewise(emit: Callable[..., Any], *functions: Callable[..., Any]) -> None:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = signature.return_type
        a, b = (_spread(context, builder, *pair, lanes) for pair in zip(arguments, signature.args, strict=True))
        return emit(builder, a, b)

    for function in functions:
        type_callable(function)(lambda _: _widest)
        for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(function, *operands)(lower)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _copysign(builder: Any, a: Any, b: Any) -> Any:
    return _call(builder, f"llvm.copysign.v{WIDTH}{a.type.element.intrinsic_name}", a.type, a, b)


def _larger_magnitude(builder: Any, a: Any, b: Any) -> Any:
    bits = ir.VectorType(INT if a.type.element == ir.FloatType() else LONG, WIDTH)
    old, new = builder.bitcast(a, bits), builder.bitcast(_copysign(builder, b, a.type(None)), bits)
    return builder.bitcast(builder.select(builder.icmp_signed(">", old, new), old, new), a.type)


_lanewise(ir.IRBuilder.fadd, operator.add, operator.iadd)
_lanewise(ir.IRBuilder.fsub, operator.sub)
_lanewise(ir.IRBuilder.fmul, operator.mul)
_lanewise(ir.IRBuilder.fdiv, operator.truediv)
_lanewise(_larger, larger)
_lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), smaller)
_lanewise(
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, a.type(None)), b, a.type(None)), where_positive
)
_lanewise(_copysign, signed)
_lanewise(_larger_magnitude, larger_magnitude)


@intrinsic
def zeros(_: Any, like: Any) -> Any:
    """Lanes of an array's precision."""
    lanes = Lanes(like.dtype)
    return lanes(like), lambda context, *_: context.get_value_type(lanes)(None)


@intrinsic
def is_double(_: Any, lanes: Any) -> Any:
    return types.boolean(lanes), lambda *_: ir.IntType(1)(lanes.dtype == types.float64)


@intrinsic
def keep_out_of_line(_: Any) -> Any:
    """Marks the function that calls it. Inlined, its constants would lose their registers to the caller's."""
    return types.void(), lambda _, builder, *__: builder.function.attributes.add("noinline")


@intrinsic
def widened(_: Any, lanes: Any) -> Any:
    wide = Lanes(types.float64)
    return wide(lanes), lambda context, builder, _, arguments: _spread(context, builder, arguments[0], lanes, wide)


@intrinsic
def lane(_: Any, lanes: Any, number: Any) -> Any:
    return lanes.dtype(lanes, types.int64), lambda _, builder, __, arguments: builder.extract_element(*arguments)


@intrinsic
def with_lane(_: Any, lanes: Any, number: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        numbers = ir.VectorType(LONG, WIDTH)([*range(WIDTH)])
        chosen = builder.icmp_signed("==", numbers, _splat(builder, arguments[1]))
        return builder.select(chosen, _splat(builder, arguments[2]), arguments[0])

    return lanes(lanes, types.int64, lanes.dtype), lower


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.{_suffix(lanes)}", arguments[0].type, *arguments)

    return lanes(lanes), lower


def _reduction(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def function(_: Any, lanes: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            (vector,) = arguments
            while (half := vector.type.count // 2) > 0:
                vector = emit(builder, *(_shuffle(builder, vector, [*range(at, at + half)]) for at in (0, half)))
            return builder.extract_element(vector, INT(0))

        return lanes.dtype(lanes), lower

    return function


total, highest = _reduction(ir.IRBuilder.fadd), _reduction(_larger)


@intrinsic
def all_below(_: Any, lanes: Any, bound: Any) -> Any:
    """False if a lane is NaN."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        beyond = builder.fcmp_unordered(">=", arguments[0], _spread(context, builder, arguments[1], bound, lanes))
        return builder.icmp_unsigned("==", builder.bitcast(beyond, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(lanes, bound), lower


@intrinsic
def first_equal(_: Any, lanes: Any, value: Any) -> Any:
    """The first lane that holds the value, or WIDTH."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        equal = builder.fcmp_ordered("==", arguments[0], _spread(context, builder, arguments[1], value, lanes))
        return builder.zext(builder.cttz(builder.bitcast(equal, ir.IntType(WIDTH)), cgutils.false_bit), LONG)

    return types.int64(lanes, value), lower


@intrinsic
def power_of_two(_: Any, exponents: Any) -> Any:
    """For doubles whose lowest bits hold whole exponents, as adding 1.5 * 2**52 leaves them."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.add(builder.bitcast(arguments[0], ir.VectorType(LONG, WIDTH)), _splat(builder, LONG(1023)))
        return builder.bitcast(builder.shl(biased, _splat(builder, LONG(52))), arguments[0].type)

    return exponents(exponents), lower


@intrinsic
def exponent(_: Any, lanes: Any) -> Any:
    """The binary logarithm of positive doubles, rounded down."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.lshr(builder.bitcast(arguments[0], ir.VectorType(LONG, WIDTH)), _splat(builder, LONG(52)))
        return builder.sitofp(builder.sub(biased, _splat(builder, LONG(1023))), arguments[0].type)

    return lanes(lanes), lower


def _from_libm(name: str) -> Any:
    """A lane at a time, so slow, and as exact as the C library."""

    @intrinsic
    def function(_: Any, lanes: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            (vector,) = arguments
            symbol = name if lanes.dtype == types.float64 else f"{name}f"
            for lane in map(INT, range(WIDTH)):
                value = _call(builder, symbol, vector.type.element, builder.extract_element(vector, lane))
                vector = builder.insert_element(vector, value, lane)
            return vector

        return lanes(lanes), lower

    return function


exact_exp, exact_log, exact_log1p = map(_from_libm, ("exp", "log", "log1p"))


# ---- Memory, as pointers or as contiguous arrays that are read flat. Only the first `count` lanes are touched.


def _address(context: Any, builder: Any, kind: Any, memory: Any, at: Any) -> Any:
    start = memory if isinstance(kind, types.CPointer) else context.make_array(kind)(context, builder, memory).data
    return builder.gep(start, [at])


@intrinsic
def address(_: Any, array: Any, at: Any) -> Any:
    """A pointer, which is one word to pass on, and whose index is not tested for a minus sign."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _address(context, builder, array, *arguments)

    return types.CPointer(array.dtype)(array, types.int64), lower


def _mask(builder: Any, count: Any) -> Any:
    numbers = ir.VectorType(INT, WIDTH)([*range(WIDTH)])
    return builder.icmp_signed("<", numbers, _splat(builder, builder.trunc(count, INT)))


@intrinsic
def load(_: Any, array: Any, at: Any, count: Any, fill: Any) -> Any:
    lanes = Lanes(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, size = context.get_value_type(lanes), array.dtype.bitwidth // 8
        start = builder.bitcast(_address(context, builder, array, *arguments[:2]), vector.as_pointer())
        result = cgutils.alloca_once(builder, vector)
        with builder.if_else(builder.icmp_signed(">=", arguments[2], LONG(WIDTH)), likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(start, align=size), result)
            with part:
                rest = INT(size), _mask(builder, arguments[2]), _spread(context, builder, arguments[3], fill, lanes)
                builder.store(_call(builder, f"llvm.masked.load.{_suffix(lanes)}.p0", vector, start, *rest), result)
        return builder.load(result)

    return lanes(array, types.int64, types.int64, fill), lower


@intrinsic
def store(_: Any, array: Any, at: Any, count: Any, values: Any) -> Any:
    lanes = Lanes(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, size = _spread(context, builder, arguments[3], values, lanes), array.dtype.bitwidth // 8
        start = builder.bitcast(_address(context, builder, array, *arguments[:2]), vector.type.as_pointer())
        with builder.if_else(builder.icmp_signed(">=", arguments[2], LONG(WIDTH)), likely=True) as (whole, part):
            with whole:
                builder.store(vector, start, align=size)
            with part:
                rest = start, INT(size), _mask(builder, arguments[2])
                _call(builder, f"llvm.masked.store.{_suffix(lanes)}.p0", ir.VoidType(), vector, *rest)

    return types.void(array, types.int64, types.int64, values), lower


@intrinsic
def claim(_: Any, counter: Any, count: Any) -> Any:
    """Add to counter[0] atomically, and give what it was."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = _address(context, builder, counter, arguments[0], LONG(0))
        return builder.atomic_rmw("add", start, arguments[1], "monotonic")

    return types.int64(counter, types.int64), lower


@intrinsic
def call(_: Any, function: Any, arguments: Any) -> Any:
    """Call the function at an address, which takes just these types and gives nothing."""

    def lower(context: Any, builder: Any, signature: Any, given: Any) -> None:
        values = cgutils.unpack_tuple(builder, given[1])
        kind = ir.FunctionType(context.get_value_type(types.void), [value.type for value in values])
        builder.call(builder.inttoptr(given[0], kind.as_pointer()), values)

    return types.void(types.int64, arguments), lower


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring a cache line in. A hint never faults, so `at` may lie past the end."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = builder.bitcast(_address(context, builder, array, *arguments), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), start, INT(0), INT(3), INT(1))

    return types.void(array, types.int64), lower
