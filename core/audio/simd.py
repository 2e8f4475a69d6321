"""A numba vector type of 16 float32 lanes.

LLVM does not vectorise FFT butterflies automatically, because it cannot rule out that their rows alias. It maps this
type onto the machine's vector registers. No operation checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # its annotations count the typing context as an argument
LANE_COUNT = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
extending.register_model(_Lanes)(lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR))


def _get_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def load_vector(_: Any, array: Any, index: Any) -> Any:
    """Return the vector that starts at the flat `index` of a contiguous float32 array."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_get_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _LANES(array, types.intp), emit_code


@intrinsic
def store_vector(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _get_address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _LANES), emit_code


@intrinsic
def broadcast_scalar(_: Any, value: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))

    return _LANES(types.float32), emit_code


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=["contract"])

    @intrinsic
    def apply_operator(_: Any, left: Any, right: Any) -> Any:
        return _LANES(_LANES, _LANES), emit_code

    @extending.overload(operation, strict=False)  # a lambda cannot repeat the annotations
    def select_implementation(left: Any, right: Any) -> Any:
        return (lambda left, right: apply_operator(left, right)) if left == right == _LANES else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
