"""The functions of `lanes.py` as LLVM vector instructions, which it maps to any processor's own.

Left to itself, LLVM does not vectorise the kernels' loops: they are short, and look up tables.
Importing this module tells numba of the types. The tests check each function against
its definition.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import UniTuple
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    register_model,
    type_callable,
)

from abcsn_sim.kernels import lanes
from abcsn_sim.kernels.lanes import CPU_WIDTH

Value = Any  # in LLVM's intermediate code
Emitter = Callable[..., Value]  # takes an `ir.IRBuilder` and the arguments' values

_FLOAT, _INTEGER = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(_FLOAT, CPU_WIDTH), ir.VectorType(_INTEGER, CPU_WIDTH)
_BITS, _DOUBLES = ir.VectorType(ir.IntType(1), CPU_WIDTH), ir.VectorType(ir.DoubleType(), CPU_WIDTH)
_FAST = ("contract", "nsz", "arcp")  # a multiplication and an addition may be fused
_EXPONENT_BIAS, _MANTISSA_BITS, _LARGEST_EXPONENT = 127, 23, 126.0
_EXP_TERMS = 7  # of Taylor's series, which then has single precision within ± ln(2) / 2


class _Vector(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


LANES, MASK = _Vector("lanes"), _Vector("mask")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS if kind == LANES else _BITS)


# The kinds of argument that an emitter may ask for.
_NUMBERS = "lanes, or a number to spread over them"
_SINGLES, _DATES = types.float32, types.float64  # the address of a contiguous array's first element
_INDEX, _DOUBLE, _ANY_ARRAY = types.int64, "a double", "an array"


def _accepts(kind: Any, given: types.Type) -> bool:
    if kind in (_NUMBERS, _DOUBLE):
        return isinstance(given, types.Number) or (kind == _NUMBERS and given == LANES)
    if kind == _ANY_ARRAY:
        return isinstance(given, types.Array)
    if kind in (_SINGLES, _DATES):
        return isinstance(given, types.Array) and given == given.copy(kind, 1, "C")
    return isinstance(given, types.Integer) if kind == _INDEX else bool(given == kind)


def _converted(context: Any, builder: Any, kind: Any, given: types.Type, value: Value) -> Value:
    if isinstance(given, types.Array):
        return context.make_array(given)(context, builder, value).data
    if isinstance(given, _Vector):
        return value
    if kind == _NUMBERS:
        return _spread(builder, context.cast(builder, value, given, types.float32))
    return context.cast(builder, value, given, types.float64 if kind == _DOUBLE else _INDEX)


def _lowering(emit: Emitter, kinds: tuple[Any, ...]) -> Callable[..., Value]:
    def lower(context: Any, builder: Any, signature: Any, values: tuple[Value, ...]) -> Value:
        given = zip(kinds, signature.args, values, strict=True)
        result = emit(builder, *(_converted(context, builder, *each) for each in given))
        if isinstance(result, list):
            return context.make_tuple(builder, signature.return_type, result)
        return context.get_dummy_value() if result is None else result

    return lower


def _compiles(function: Any, result: Any, *kinds: Any) -> Callable[[Emitter], Emitter]:
    """Use an emitter for `function`, on a CPU, when it is given arguments of these kinds."""

    def register(emit: Emitter) -> Emitter:
        @intrinsic  # type: ignore[untyped-decorator]
        def emitted(_: Any, given: Any) -> Any:
            def lower(context: Any, builder: Any, signature: Any, values: Any) -> Value:
                unpacked = cgutils.unpack_tuple(builder, values[0])
                return _lowering(emit, kinds)(context, builder, result(*given), unpacked)

            return result(given), lower

        def chosen(*given: Any) -> Any:
            if len(given) == len(kinds) and all(map(_accepts, kinds, given)):
                return lambda *given: emitted(given)
            return None

        overload(function, target="cpu", jit_options={"forceinline": True}, strict=False)(chosen)
        return emit

    return register


def _operator(function: Any, result: Any, kind: Any, emit: Emitter) -> None:
    """A binary operator, which takes a plain number on either side of lanes."""

    @type_callable(function)  # type: ignore[untyped-decorator]
    def typing(_: Any) -> Any:
        def result_of(a: Any, b: Any) -> Any:
            has_vector = isinstance(a, _Vector) or isinstance(b, _Vector)
            return result if has_vector and _accepts(kind, a) and _accepts(kind, b) else None

        return result_of

    for pair in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(function, *pair)(_lowering(emit, (kind, kind)))


def _arithmetic(instruction: str) -> Emitter:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FAST)


def _comparison(symbol: str) -> Emitter:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operator(getattr(operator, _name), LANES, _NUMBERS, _arithmetic(_instruction))
    _operator(getattr(operator, f"i{_name}"), LANES, _NUMBERS, _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _operator(getattr(operator, _name), MASK, _NUMBERS, _comparison(_symbol))
_operator(operator.and_, MASK, MASK, ir.IRBuilder.and_)
_operator(operator.or_, MASK, MASK, ir.IRBuilder.or_)


def _constant(kind: ir.VectorType, value: float) -> Value:
    return ir.Constant(kind, [value] * CPU_WIDTH)


def _shuffled(builder: Any, a: Value, b: Value, places: list[int]) -> Value:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INTEGER, len(places)), places))


def _call(builder: Any, name: str, result: ir.Type, *arguments: Value) -> Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _address(builder: Any, array: Value, start: Value, kind: ir.VectorType) -> Value:
    return builder.bitcast(builder.gep(array, [start]), kind.as_pointer())


def _spread(builder: Any, value: Value) -> Value:
    empty = ir.Constant(ir.VectorType(value.type, CPU_WIDTH), ir.Undefined)
    first = builder.insert_element(empty, value, _INTEGER(0))
    return _shuffled(builder, first, empty, [0] * CPU_WIDTH)


def _masked_load(builder: Any, mask: Value, array: Value, start: Value, kind: Any) -> Value:
    name = f"llvm.masked.load.v{CPU_WIDTH}{kind.element.intrinsic_name}.p0"
    address = _address(builder, array, start, kind)
    return _call(builder, name, kind, address, _INTEGER(4), mask, _constant(kind, 0.0))


def _reduced(builder: Any, vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    while (half := vector.type.count // 2) > 0:
        parts = list(range(half)), list(range(half, 2 * half))
        vector = combine(*(_shuffled(builder, vector, vector, part) for part in parts))
    return builder.extract_element(vector, _INTEGER(0))


def _library_function(name: str) -> Emitter:
    return lambda builder, vector: _call(builder, f"llvm.{name}.v{CPU_WIDTH}f32", _FLOATS, vector)


_compiles(lanes.width, types.int64)(lambda _: ir.IntType(64)(CPU_WIDTH))
_compiles(lanes.spread, LANES, _NUMBERS)(lambda _, vector: vector)
_compiles(lanes.where, LANES, MASK, _NUMBERS, _NUMBERS)(ir.IRBuilder.select)
_compiles(lanes.sqrt, LANES, LANES)(_library_function("sqrt"))
_compiles(lanes.log, LANES, LANES)(_library_function("log"))


@_compiles(lanes.before, MASK, _INDEX, _INDEX)
def _before(builder: Any, start: Value, stop: Value) -> Value:
    left = _spread(builder, builder.trunc(builder.sub(stop, start), _INTEGER))
    return builder.icmp_signed("<", ir.Constant(_INTEGERS, list(range(CPU_WIDTH))), left)


@_compiles(lanes.load, LANES, _SINGLES, _INDEX)
def _load(builder: Any, array: Value, start: Value) -> Value:
    return builder.load(_address(builder, array, start, _FLOATS), align=4)


@_compiles(lanes.load_where, LANES, MASK, _SINGLES, _INDEX)
def _load_where(builder: Any, mask: Value, array: Value, start: Value) -> Value:
    return _masked_load(builder, mask, array, start, _FLOATS)


@_compiles(lanes.load_less, LANES, MASK, _DATES, _INDEX, _DOUBLE)
def _load_less(builder: Any, mask: Value, array: Value, start: Value, origin: Value) -> Value:
    doubles = _masked_load(builder, mask, array, start, _DOUBLES)
    return builder.fptrunc(builder.fsub(doubles, _spread(builder, origin)), _FLOATS)


@_compiles(lanes.prefetch, types.none, _ANY_ARRAY, _INDEX)
def _prefetch(builder: Any, array: Value, index: Value) -> None:
    address = builder.bitcast(builder.gep(array, [index]), ir.IntType(8).as_pointer())
    for_reading, into_every_cache, as_data = _INTEGER(0), _INTEGER(3), _INTEGER(1)
    _call(
        builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, into_every_cache, as_data
    )


@_compiles(lanes.align_stack, types.none)
def _align_stack(builder: Any) -> None:
    """LLVM aligns the stack only for a variable that needs it, and that it cannot remove."""
    variable = cgutils.alloca_once(builder, _FLOATS)
    variable.align = 4 * CPU_WIDTH
    _prefetch(builder, variable, _INTEGER(0))


@_compiles(lanes.store, types.none, _SINGLES, _INDEX, _NUMBERS)
def _store(builder: Any, array: Value, start: Value, vector: Value) -> None:
    builder.store(vector, _address(builder, array, start, _FLOATS), align=4)


@_compiles(lanes.four_at, UniTuple(LANES, 4), _SINGLES, LANES, _INDEX)
def _four_at(builder: Any, array: Value, place: Value, offset: Value) -> list[Value]:
    """Load each lane's four together and transpose them, which is faster than four gathers."""
    places, array = builder.fptosi(place, _INTEGERS), builder.gep(array, [offset])
    rows = []
    for lane in range(CPU_WIDTH):
        start = builder.zext(builder.extract_element(places, _INTEGER(lane)), offset.type)
        address = _address(builder, array, start, ir.VectorType(_FLOAT, 4))
        rows.append(builder.load(address, align=4))
    # Each step keeps within the halves of a vector, as the processor's fastest shuffles do.
    a, b, c, d = (_shuffled(builder, rows[k], rows[k + 4], list(range(8))) for k in range(4))
    columns = []
    for pairs in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
        upper, lower = _shuffled(builder, a, b, pairs), _shuffled(builder, c, d, pairs)
        for halves in ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]):
            columns.append(_shuffled(builder, upper, lower, halves))
    return columns


@_compiles(lanes.floor, LANES, LANES)
def _floor(builder: Any, vector: Value) -> Value:
    return builder.sitofp(builder.fptosi(vector, _INTEGERS), _FLOATS)


@_compiles(lanes.exp, LANES, LANES)
def _exp(builder: Any, vector: Value) -> Value:
    """2ⁿ·exp(r) for the nearest whole n. It stays within the range of normal singles."""
    add, multiply = _arithmetic("fadd"), _arithmetic("fmul")
    power = multiply(builder, vector, _constant(_FLOATS, 1 / math.log(2)))
    for symbol, limit in ((">", _LARGEST_EXPONENT), ("<", -_LARGEST_EXPONENT)):
        bound = _constant(_FLOATS, limit)
        power = builder.select(builder.fcmp_ordered(symbol, power, bound), bound, power)
    whole = _library_function("rint")(builder, power)
    rest, series = builder.fsub(power, whole), _constant(_FLOATS, 0.0)
    for order in reversed(range(_EXP_TERMS)):
        term = _constant(_FLOATS, math.log(2) ** order / math.factorial(order))
        series = (
            add(builder, multiply(builder, series, rest), term) if order < _EXP_TERMS - 1 else term
        )
    exponent = builder.add(builder.fptosi(whole, _INTEGERS), _constant(_INTEGERS, _EXPONENT_BIAS))
    bits = builder.shl(exponent, _constant(_INTEGERS, _MANTISSA_BITS))
    return multiply(builder, series, builder.bitcast(bits, _FLOATS))


@_compiles(lanes.first_lane, types.float32, LANES)
def _first_lane(builder: Any, vector: Value) -> Value:
    return builder.extract_element(vector, _INTEGER(0))


@_compiles(lanes.total, types.float32, LANES)
def _total(builder: Any, vector: Value) -> Value:
    return _reduced(builder, vector, builder.fadd)


@_compiles(lanes.largest, types.float32, LANES)
def _largest(builder: Any, vector: Value) -> Value:
    return _reduced(
        builder, vector, lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )


@_compiles(lanes.count, types.int64, MASK)
def _count(builder: Any, mask: Value) -> Value:
    bits = builder.bitcast(mask, ir.IntType(CPU_WIDTH))
    return builder.zext(builder.ctpop(bits), ir.IntType(64))
