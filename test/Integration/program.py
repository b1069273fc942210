"""Writes tile programs as text, and runs them with tile-run. Needs only the standard library."""

import shlex
import subprocess
from dataclasses import dataclass


@dataclass(frozen=True)
class Dim:
    """A size, which a dynamic dimension hides from the compiler."""

    size: int
    dynamic: bool = False

    def __str__(self):
        return "?" if self.dynamic else str(self.size)


@dataclass(frozen=True)
class Tensor:
    name: str
    dims: tuple[Dim, ...]
    element: str

    @property
    def type(self):
        return tensor_type(self.dims, self.element)

    @property
    def typed(self):
        return f"{self.name} : {self.type}"


def tensor_type(dims, element):
    return "tensor<" + "".join(f"{dim}x" for dim in dims) + element + ">"


class Program:
    """One function. Each method appends ops and returns their result."""

    def __init__(self):
        self.arguments = []
        self.results = []
        self.lines = []
        self.group_sizes = None

    def argument(self, dims, element):
        self.arguments.append(Tensor(f"%arg{len(self.arguments)}", tuple(dims), element))
        return self.arguments[-1]

    def ends(self, sizes, dynamic=False, element="i32"):
        self.group_sizes = sizes
        return self.argument([Dim(len(sizes), dynamic)], element)

    def emit(self, op):
        name = f"%{len(self.lines)}"
        self.lines.append(f"{name} = {op}")
        return name

    def _tensor(self, op, dims, element):
        return Tensor(self.emit(op), tuple(dims), element)

    def index(self, value):
        return self.emit(f"arith.constant {value} : index")

    def size(self, tensor, axis):
        return self.emit(f"tensor.dim {tensor.name}, {self.index(axis)} : {tensor.type}")

    def empty_like(self, like, order=None):
        order = range(len(like.dims)) if order is None else order
        dims = [like.dims[axis] for axis in order]
        sizes = ", ".join(self.size(like, axis) for axis in order if like.dims[axis].dynamic)
        op = f"tensor.empty({sizes}) : {tensor_type(dims, like.element)}"
        return self._tensor(op, dims, like.element)

    def apply(self, op, first, *rest):
        """An elementwise op. Its later operands may be numbers."""
        others = [x if isinstance(x, Tensor) else self.splat(x, first) for x in rest]
        operands = ", ".join(x.name for x in [first, *others])
        return self._tensor(f"{op} {operands} : {first.type}", first.dims, first.element)

    def splat(self, number, like):
        if any(dim.dynamic for dim in like.dims):
            scalar = self.emit(f"arith.constant {number} : {like.element}")
            init = self.empty_like(like)
            op = f"linalg.fill ins({scalar} : {like.element}) outs({init.typed}) -> {like.type}"
        else:
            op = f"arith.constant dense<{number}> : {like.type}"
        return self._tensor(op, like.dims, like.element)

    def convert(self, x, element):
        """To f32 or from it."""
        if x.element == element:
            return x
        op = "arith.extf" if element == "f32" else "arith.truncf"
        return self._tensor(f"{op} {x.typed} to {tensor_type(x.dims, element)}", x.dims, element)

    def broadcast(self, x, like, new_axes):
        init = self.empty_like(like)
        op = f"linalg.broadcast ins({x.typed}) outs({init.typed}) dimensions = {list(new_axes)}"
        return self._tensor(op, like.dims, x.element)

    def transpose(self, x, order):
        init = self.empty_like(x, order)
        op = f"linalg.transpose ins({x.typed}) outs({init.typed}) permutation = {list(order)}"
        return self._tensor(op, init.dims, x.element)

    def halves(self, x, interleaved):
        """The gate and the gated values in the last dimension of `x`."""
        *outer, wide = x.dims
        dims = [*outer, Dim(wide.size // 2, wide.dynamic)]
        half = self.emit(f"arith.divui {self.size(x, len(outer))}, {self.index(2)} : index")
        sizes = [self.size(x, axis) for axis in range(len(outer))] + [half]
        sizes = [size if dim.dynamic else str(dim) for size, dim in zip(sizes, dims, strict=True)]
        strides = [1] * len(outer) + [2 if interleaved else 1]
        zero = self.index(0)

        def part(offset):
            offsets = ", ".join([zero] * len(outer) + [offset])
            op = f"tensor.extract_slice {x.name}[{offsets}] [{', '.join(sizes)}] {strides}"
            return self._tensor(
                f"{op} : {x.type} to {tensor_type(dims, x.element)}", dims, x.element
            )

        return part(zero), part(self.index(min(1, wide.size)) if interleaved else half)

    def weights(self, x, ends, columns, transpose_b):
        inner = [columns, x.dims[1]] if transpose_b else [x.dims[1], columns]
        return self.argument([ends.dims[0], *inner], x.element)

    def call(self, op, operands, dims, element="f32", attributes=""):
        """An op that is written with a function type."""
        names, types = (
            ", ".join(part) for part in zip(*((t.name, t.type) for t in operands), strict=True)
        )
        text = f"{op} {names} {attributes} : ({types}) -> {tensor_type(dims, element)}"
        return self._tensor(text, dims, element)

    def product(self, x, weights, ends, transpose_b, scales=()):
        dims = [x.dims[0], weights.dims[1 if transpose_b else 2]]
        attributes = "{transpose_b}" if transpose_b else ""
        return self.call("tile.grouped_gemm", [x, weights, ends, *scales], dims, "f32", attributes)

    def gather(self, x, rows):
        return self.call("tile.gather_rows", [x, rows], [rows.dims[0], x.dims[1]], x.element)

    def route(self, ids, experts):
        """The rows, the ends and the positions."""
        tokens, choices = ids.dims
        slots = (Dim(tokens.size * choices.size, tokens.dynamic),)
        shapes = [slots, (Dim(experts, False),), ids.dims, slots]
        name = f"%{len(self.lines)}"
        types = ", ".join(tensor_type(dims, "i32") for dims in shapes)
        self.lines.append(f"{name}:4 = tile.route {ids.typed} -> {types}")
        return [Tensor(f"{name}#{number}", shapes[number], "i32") for number in range(3)]

    def expand_groups(self, values, ends, like):
        dims = [like.dims[0], *values.dims[1:]]
        rows = f" rows {self.size(like, 0)}" if dims[0].dynamic else ""
        op = (
            f"tile.expand_groups {values.name}, {ends.name}{rows} : "
            f"{values.type}, {ends.type} -> {tensor_type(dims, values.element)}"
        )
        return self._tensor(op, dims, values.element)

    def shuffle(self, x, element, transpose=False):
        dims = x.dims[::-1] if transpose else x.dims
        op = (
            f"tile.epilogue_shuffle {x.name}{' {transpose}' if transpose else ''} : "
            f"{x.type} to {tensor_type(dims, element)}"
        )
        return self._tensor(op, dims, element)

    def text(self):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        types = ", ".join(x.type for x in self.results)
        end = f"return {', '.join(x.name for x in self.results)} : {types}"
        body = "".join(f"  {line}\n" for line in [*self.lines, end])
        return f"func.func @main({arguments}) -> ({types}) {{\n{body}}}\n"

    def size_options(self):
        """What tile-run needs to make random arguments of the right sizes."""
        options = [
            f"--shape={number}:" + "x".join(str(dim.size) for dim in x.dims)
            for number, x in enumerate(self.arguments)
            if any(dim.dynamic for dim in x.dims)
        ]
        if self.group_sizes:
            options.append("--groups=" + ",".join(map(str, self.group_sizes)))
        return options


@dataclass
class Outcome:
    status: int
    output: str
    #: The program, the command and its output.
    transcript: str


def run(program, options, tile_run="tile-run", timeout=600):
    command = [tile_run, "-", *program.size_options(), *options]
    source = program.text()
    try:
        done = subprocess.run(
            command,
            input=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
            check=False,
        )
        status, output = done.returncode, done.stdout
    except subprocess.TimeoutExpired:
        status, output = -1, f"no result after {timeout} s\n"
    return Outcome(status, output, f"{shlex.join(command)} <<'END'\n{source}END\n{output}")
