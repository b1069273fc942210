"""The programs behind the ready-made ops, as ordinary MLIR text."""

from typing import NamedTuple

from ._compiler import kernel_cache
from ._native import Module

DYNAMIC = -1


class Type(NamedTuple):
    """A tensor type, which prints as MLIR spells it."""

    element: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        sizes = "".join("?x" if size == DYNAMIC else f"{size}x" for size in self.shape)
        return f"tensor<{sizes}{self.element}>"


class Program(NamedTuple):
    """One function, whose lines compute `%out` from the named arguments."""

    name: str
    arguments: dict[str, Type]
    result: Type
    lines: list[str]

    def __str__(self) -> str:
        arguments = ", ".join(f"%{name}: {type_}" for name, type_ in self.arguments.items())
        body = "".join(f"  {line}\n" for line in [*self.lines, f"return %out : {self.result}"])
        return f"func.func @{self.name}({arguments}) -> {self.result} {{\n{body}}}\n"

    def declare(self) -> Module:
        """A module that compiles on its first call, for that call's GPU and strides."""
        names, types = list(self.arguments), list(self.arguments.values())
        return kernel_cache().declare(str(self), self.name, names, types, [self.result])


def _count_rows(value: str, type_: Type) -> list[str]:
    return ["%c0 = arith.constant 0 : index", f"%rows = tensor.dim {value}, %c0 : {type_}"]


def _widen(lines: list[str], value: str, type_: Type) -> str:
    """The name of `value` in f32."""
    if type_.element == "f32":
        return value
    lines.append(f"{value}_f32 = arith.extf {value} : {type_} to {Type('f32', type_.shape)}")
    return f"{value}_f32"


def grouped_mm(
    element: str, weights: tuple[int, ...], ends: str, bias: str | None, out: str
) -> Program:
    """The weights are [G, K, N] however they are stored: the runtime tells the compiler that."""
    groups, depth, columns = weights
    a, b, offs = Type(element, (DYNAMIC, depth)), Type(element, weights), Type(ends, (groups,))
    sums, result = Type("f32", (DYNAMIC, columns)), Type(out, (DYNAMIC, columns))
    arguments = {"a": a, "b": b, "offs": offs}
    lines = [f"%product = tile.grouped_gemm %a, %b, %offs : ({a}, {b}, {offs}) -> {sums}"]
    if bias:
        by_group, by_row = Type(bias, (groups, columns)), Type(bias, sums.shape)
        arguments["bias"] = by_group
        lines += _count_rows("%a", a)
        lines.append(
            f"%row_bias = tile.expand_groups %bias, %offs rows %rows"
            f" : {by_group}, {offs} -> {by_row}"
        )
        addend = _widen(lines, "%row_bias", by_row)
        lines.append(f"%sum = arith.addf %product, {addend} : {sums}")
    value = "%sum" if bias else "%product"
    lines.append(f"%out = tile.epilogue_shuffle {value} : {sums} to {result}")
    return Program("grouped_mm", arguments, result, lines)


def silu(element: str, rank: int) -> Program:
    x = Type(element, (DYNAMIC,) * rank)
    return Program("silu", {"x": x}, x, [f"%out = tile.silu %x : {x}"])


def silu_and_mul(element: str, width: int) -> Program:
    """`width` counts the result's columns."""
    x, half = Type(element, (DYNAMIC, 2 * width)), Type(element, (DYNAMIC, width))
    wide = Type("f32", half.shape)
    lines = _count_rows("%x", x)
    for name, start in (("%gate", 0), ("%up", width)):
        window = f"[0, {start}] [%rows, {width}] [1, 1]"
        lines.append(f"{name} = tensor.extract_slice %x{window} : {x} to {half}")
    gate, up = _widen(lines, "%gate", half), _widen(lines, "%up", half)
    lines.append(f"%active = tile.silu {gate} : {wide}")
    if element == "f32":
        lines.append(f"%out = arith.mulf %active, {up} : {wide}")
    else:
        lines.append(f"%product = arith.mulf %active, {up} : {wide}")
        lines.append(f"%out = arith.truncf %product : {wide} to {half}")
    return Program("silu_and_mul", {"x": x}, half, lines)
