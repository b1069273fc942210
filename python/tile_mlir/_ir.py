"""Writes a function of the tile dialect as text, one op at a time."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

DYNAMIC = -1
SCALE_BLOCK = 128


def blocks(size: int) -> int:
    """The block scales along a dimension."""
    return -(-size // SCALE_BLOCK)


class Type(NamedTuple):
    """A tensor type, which prints as MLIR spells it."""

    element: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        sizes = "".join("?x" if size == DYNAMIC else f"{size}x" for size in self.shape)
        return f"tensor<{sizes}{self.element}>"


@dataclass(frozen=True)
class Value:
    """A tensor, which prints as its name."""

    name: str
    type: Type

    def __str__(self) -> str:
        return self.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.type.shape

    @property
    def element(self) -> str:
        return self.type.element


def _names(values: Sequence[object]) -> str:
    return ", ".join(map(str, values))


def _shape(sizes: Sequence[str]) -> tuple[int, ...]:
    return tuple(DYNAMIC if size.startswith("%") else int(size) for size in sizes)


def _types(values: Sequence[Value]) -> str:
    return _names([value.type for value in values])


@dataclass(frozen=True)
class Scalar:
    """An f32 in the body of `Function.map`. Arithmetic on it writes ops."""

    function: Function
    name: str

    def apply(self, op: str, *others: Scalar | float) -> Scalar:
        """Such as `x.apply("math.exp")` or `x.apply("arith.minimumf", 7)`."""
        operands = _names([self.name, *(self._lift(other).name for other in others)])
        return Scalar(self.function, self.function.write(f"{op} {operands} : f32"))

    def at_most(self, bound: float, then: Scalar | float, otherwise: Scalar | float) -> Scalar:
        """`then if self <= bound else otherwise`."""
        holds = self.apply("arith.cmpf ole,", bound).name
        choices = f"{self._lift(then).name}, {self._lift(otherwise).name}"
        return Scalar(self.function, self.function.write(f"arith.select {holds}, {choices} : f32"))

    def _lift(self, value: Scalar | float) -> Scalar:
        if isinstance(value, Scalar):
            return value
        bits = struct.pack(">f", value).hex().upper()
        return Scalar(self.function, self.function.write(f"arith.constant 0x{bits} : f32"))

    def __add__(self, other: Scalar | float) -> Scalar:
        return self.apply("arith.addf", other)

    def __mul__(self, other: Scalar | float) -> Scalar:
        return self.apply("arith.mulf", other)

    def __neg__(self) -> Scalar:
        return self.apply("arith.negf")

    def __rsub__(self, other: float) -> Scalar:
        return self._lift(other).apply("arith.subf", self)

    def reciprocal(self) -> Scalar:
        """To about one unit in the last place, which takes one instruction."""
        division = f"arith.divf {self._lift(1).name}, {self.name} fastmath<arcp,afn> : f32"
        return Scalar(self.function, self.function.write(division))

    __radd__ = __add__
    __rmul__ = __mul__


class Function:
    """Most methods write the op of their name, which the op reference describes."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.arguments: list[Value] = []
        self.results: list[Value] = []
        self._lines: list[str] = []
        self._numbers = itertools.count()

    def __str__(self) -> str:
        arguments = _names([f"{value}: {value.type}" for value in self.arguments])
        lines = [*self._lines, f"return {_names(self.results)} : {_types(self.results)}"]
        body = "".join(f"  {line}\n" for line in lines)
        return f"func.func @{self.name}({arguments}) -> ({_types(self.results)}) {{\n{body}}}\n"

    def argument(self, name: str, element: str, *shape: int) -> Value:
        self.arguments.append(Value(f"%{name}", Type(element, shape)))
        return self.arguments[-1]

    def returns(self, *results: Value) -> Function:
        self.results = list(results)
        return self

    def write(self, op: str) -> str:
        """Adds an op, and gives the name of its result."""
        name = f"%{next(self._numbers)}"
        self._lines.append(f"{name} = {op}")
        return name

    def _tensor(self, op: str, result: Type) -> Value:
        """Adds an op whose text ends with its result's type."""
        return Value(self.write(f"{op} {result}"), result)

    def _tensors(self, op: str, results: Sequence[Type]) -> list[Value]:
        name = f"%{next(self._numbers)}"
        self._lines.append(f"{name}:{len(results)} = {op} {_names(results)}")
        return [Value(f"{name}#{index}", result) for index, result in enumerate(results)]

    def size(self, value: Value, dim: int) -> str:
        """A number, or the name of an index."""
        if value.shape[dim] != DYNAMIC:
            return str(value.shape[dim])
        index = self.write(f"arith.constant {dim} : index")
        return self.write(f"tensor.dim {value}, {index} : {value.type}")

    def empty(self, element: str, sizes: Sequence[str]) -> Value:
        dynamic = [size for size in sizes if size.startswith("%")]
        return self._tensor(f"tensor.empty({_names(dynamic)}) :", Type(element, _shape(sizes)))

    def ones(self, element: str, sizes: Sequence[object]) -> Value:
        blank = self.empty(element, [str(size) for size in sizes])
        one = self.write(f"arith.constant 1.0 : {element}")
        fill = f"linalg.fill ins({one} : {element}) outs({blank} : {blank.type}) ->"
        return self._tensor(fill, blank.type)

    def transpose(self, matrix: Value) -> Value:
        out = self.empty(matrix.element, [self.size(matrix, 1), self.size(matrix, 0)])
        operands = f"ins({matrix} : {matrix.type}) outs({out} : {out.type})"
        return Value(self.write(f"linalg.transpose {operands} permutation = [1, 0]"), out.type)

    def _joining(self, rank: int, dim: int) -> list[list[int]]:
        """The reassociation of `rank` dimensions that joins `dim` and the next."""
        return [[d, d + 1] if d == dim else [d] for d in range(rank) if d != dim + 1]

    def merge(self, value: Value, dim: int) -> Value:
        """Makes one dimension of `dim` and the next."""
        before, pair, after = value.shape[:dim], value.shape[dim : dim + 2], value.shape[dim + 2 :]
        size = DYNAMIC if DYNAMIC in pair else pair[0] * pair[1]
        op = f"tensor.collapse_shape {value} {self._joining(len(value.shape), dim)}"
        return self._tensor(
            f"{op} : {value.type} into", Type(value.element, (*before, size, *after))
        )

    def _split(self, value: Value, dim: int, sizes: Sequence[str]) -> Value:
        """Makes two dimensions of `dim`. `sizes` are those of the whole result."""
        op = f"tensor.expand_shape {value} {self._joining(len(sizes), dim)}"
        result = Type(value.element, _shape(sizes))
        return self._tensor(f"{op} output_shape [{_names(sizes)}] : {value.type} into", result)

    def add_dim(self, value: Value, dim: int) -> Value:
        """Inserts a dimension of size 1, anywhere but first."""
        sizes = [self.size(value, d) for d in range(len(value.shape))]
        return self._split(value, dim - 1, [*sizes[:dim], "1", *sizes[dim:]])

    def reshape_like(self, column: Value, matrix: Value) -> Value:
        sizes = [self.size(matrix, 0), self.size(matrix, 1), "1"]
        return self.merge(self._split(column, 0, sizes), 1)

    def concat(self, parts: Sequence[Value]) -> Value:
        """Joins parts of one type along their last dimension."""
        if len(parts) == 1:
            return parts[0]
        *outer, last = parts[0].shape
        op = f"tensor.concat dim({len(outer)}) {_names(parts)} : ({_types(parts)}) ->"
        return self._tensor(op, Type(parts[0].element, (*outer, last * len(parts))))

    def interleave(self, parts: Sequence[Value]) -> Value:
        """Takes a column of each matrix in turn."""
        return self.merge(self.concat([self.add_dim(part, 2) for part in parts]), 1)

    def columns(self, matrix: Value, start: int, count: int, step: int = 1) -> Value:
        window = f"[0, {start}] [{self.size(matrix, 0)}, {count}] [1, {step}]"
        result = Type(matrix.element, (matrix.shape[0], count))
        return self._tensor(f"tensor.extract_slice {matrix}{window} : {matrix.type} to", result)

    def map(self, body: Callable[..., Scalar], *inputs: Value, element: str = "f32") -> Value:
        """Applies `body` in f32, and rounds to `element`.

        The first input gives the shape. One of lower rank lines up with the leading dimensions.
        """
        dims = [f"d{dim}" for dim in range(len(inputs[0].shape))]
        out = self.empty(element, [self.size(inputs[0], dim) for dim in range(len(dims))])
        maps = [
            f"affine_map<({_names(dims)}) -> ({_names(dims[: len(value.shape)])})>"
            for value in (*inputs, out)
        ]
        loops = _names(['"parallel"'] * len(dims))
        name = self.write(
            f"linalg.generic {{indexing_maps = [{_names(maps)}], iterator_types = [{loops}]}}"
            f" ins({_names(inputs)} : {_types(inputs)}) outs({out} : {out.type}) {{"
        )
        scalars = [(f"%in{index}", value.element) for index, value in enumerate((*inputs, out))]
        self._lines.append(f"^body({_names([f'{name}: {type_}' for name, type_ in scalars])}):")
        wide = [self._convert("arith.extf", name, type_, "f32") for name, type_ in scalars[:-1]]
        result = body(*(Scalar(self, name) for name in wide)).name
        result = self._convert("arith.truncf", result, "f32", element)
        self._lines += [f"linalg.yield {result} : {element}", f"}} -> {out.type}"]
        return Value(name, out.type)

    def _convert(self, op: str, name: str, source: object, target: object) -> str:
        return name if source == target else self.write(f"{op} {name} : {source} to {target}")

    def round(self, value: Value, element: str) -> Value:
        result = Type(element, value.shape)
        return Value(self._convert("arith.truncf", value.name, value.type, result), result)

    def silu(self, value: Value) -> Value:
        return self._tensor(f"tile.silu {value} :", value.type)

    def grouped_gemm(
        self, lhs: Value, weights: Value, ends: Value, *scales: Value, transpose_b: bool = False
    ) -> Value:
        operands = [lhs, weights, ends, *scales]
        flag = " {transpose_b}" if transpose_b else ""
        result = Type("f32", (lhs.shape[0], weights.shape[1 if transpose_b else 2]))
        op = f"tile.grouped_gemm {_names(operands)}{flag} : ({_types(operands)}) ->"
        return self._tensor(op, result)

    def ragged_k_gemm(self, lhs: Value, rhs: Value, ends: Value) -> Value:
        op = f"tile.ragged_k_gemm {_names([lhs, rhs, ends])} : ({_types([lhs, rhs, ends])}) ->"
        return self._tensor(op, Type("f32", (ends.shape[0], lhs.shape[0], rhs.shape[1])))

    def batch_gemm(self, lhs: Value, rhs: Value) -> Value:
        op = f"tile.batch_gemm {lhs}, {rhs} : ({_types([lhs, rhs])}) ->"
        return self._tensor(op, Type("f32", (*lhs.shape[:2], rhs.shape[2])))

    def repeat_rows(self, rows: Value, like: Value) -> Value:
        """Makes [G, M, N] of [G, N]."""
        out = self.empty(rows.element, [self.size(like, dim) for dim in range(3)])
        operands = f"ins({rows} : {rows.type}) outs({out} : {out.type})"
        return Value(self.write(f"linalg.broadcast {operands} dimensions = [1]"), out.type)

    def expand_groups(self, values: Value, ends: Value, product: Value) -> Value:
        op = f"tile.expand_groups {values}, {ends} rows {self.size(product, 0)}"
        result = Type(values.element, product.shape[: len(values.shape)])
        return self._tensor(f"{op} : {_types([values, ends])} ->", result)

    def add_by_group(self, product: Value, bias: Value | None, ends: Value) -> Value:
        """Adds each group's row of `bias`, if there is one, to that group's rows."""
        if bias is None:
            return product
        return self.map(Scalar.__add__, product, self.expand_groups(bias, ends, product))

    def route(self, ids: Value, experts: int) -> Routing:
        slots = Type("i32", (DYNAMIC,))
        types = [slots, Type("i32", (experts,)), Type("i32", ids.shape), slots]
        return Routing(*self._tensors(f"tile.route {ids} : {ids.type} ->", types))

    def quantize(self, matrix: Value, element: str) -> list[Value]:
        """The values and their scales."""
        rows, columns = matrix.shape
        types = [Type(element, matrix.shape), Type("f32", (rows, blocks(columns)))]
        return self._tensors(f"tile.quantize {matrix} : {matrix.type} ->", types)

    def gather_rows(self, matrix: Value, rows: Value) -> Value:
        result = Type(matrix.element, (rows.shape[0], matrix.shape[1]))
        return self._tensor(
            f"tile.gather_rows {matrix}, {rows} : ({_types([matrix, rows])}) ->", result
        )

    def combine(self, values: Value, positions: Value, *weights: Value) -> Value:
        operands = [values, positions, *weights]
        result = Type("f32", (positions.shape[0], values.shape[1]))
        return self._tensor(f"tile.combine {_names(operands)} : ({_types(operands)}) ->", result)


class Routing(NamedTuple):
    """The results of `tile.route`."""

    rows: Value
    ends: Value
    positions: Value
    slots: Value
