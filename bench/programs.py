"""A case's product as an MLIR program, for what `tile_mlir.torch` has no keyword for."""

import functools

import tile_mlir
import torch
import workloads
from timing import Run

ELEMENTS = {
    torch.bfloat16: "bf16",
    torch.float8_e4m3fn: "f8E4M3FN",
    torch.float32: "f32",
    torch.int32: "i32",
}


def is_transposed(case: workloads.Grouped) -> bool:
    return case.w.stride(1) == 1


def arguments_of(case: workloads.Grouped) -> dict[str, torch.Tensor]:
    """The weights and their scales are passed as they are stored."""
    stored = (lambda t: t.mT) if is_transposed(case) else (lambda t: t)
    arguments = {"%x": case.x, "%w": stored(case.w), "%ends": case.offs}
    if isinstance(case, workloads.Fp8):
        arguments |= {"%x_scale": case.x_scale, "%w_scale": stored(case.w_scale)}
    return arguments


def type_of(tensor: torch.Tensor) -> str:
    """A matrix may have any number of rows."""
    sizes = ("?", tensor.shape[1]) if tensor.ndim == 2 else tensor.shape
    return f"tensor<{'x'.join(map(str, sizes))}x{ELEMENTS[tensor.dtype]}>"


def source_of(case: workloads.Grouped, epilogue: str) -> str:
    types = {name: type_of(tensor) for name, tensor in arguments_of(case).items()}
    parameters = ", ".join(map(": ".join, types.items()))
    attributes = "{transpose_b}" if is_transposed(case) else ""
    columns = case.w.shape[2]
    width = columns // 2 if epilogue == "swiglu" else columns
    acc, value, out = (
        f"tensor<?x{columns}xf32>",
        f"tensor<?x{width}xf32>",
        f"tensor<?x{width}xbf16>",
    )
    bodies = {
        "": "",
        "silu": f"%value = tile.silu %acc : {acc}",
        "swiglu": f"""
          %c0 = arith.constant 0 : index
          %rows = tensor.dim %x, %c0 : {types["%x"]}
          %gate = tensor.extract_slice %acc[0, 0] [%rows, {width}] [1, 1] : {acc} to {value}
          %up = tensor.extract_slice %acc[0, {width}] [%rows, {width}] [1, 1] : {acc} to {value}
          %active = tile.silu %gate : {value}
          %value = arith.mulf %active, %up : {value}""",
    }
    return f"""
        func.func @product({parameters}) -> {out} {{
          %acc = tile.grouped_gemm {", ".join(types)} {attributes}
              : ({", ".join(types.values())}) -> {acc}
          {bodies[epilogue]}
          %out = tile.epilogue_shuffle {"%value" if epilogue else "%acc"} : {value} to {out}
          return %out : {out}
        }}"""


@functools.cache
def compile_product(source: str, schedule: str = "", target: str | None = None) -> tile_mlir.Module:
    return tile_mlir.compile(source, target, schedule=schedule)


def bind(module: tile_mlir.Module, case: workloads.Grouped) -> Run:
    return functools.partial(module, *arguments_of(case).values())


def product(
    case: workloads.Grouped, epilogue: str = "", schedule: str = "", target: str | None = None
) -> Run:
    return bind(compile_product(source_of(case, epilogue), schedule, target), case)
