"""A case's product as an MLIR program, for what `tile_mlir.torch` has no keyword for."""

import functools

import tile_mlir
import workloads
from timing import Run


def is_transposed(case: workloads.Grouped) -> bool:
    return case.w.stride(1) == 1


def source_of(case: workloads.Grouped, epilogue: str) -> str:
    groups, depth, columns = case.w.shape
    transposed = is_transposed(case)
    width = columns // 2 if epilogue == "swiglu" else columns
    stored = f"{columns}x{depth}" if transposed else f"{depth}x{columns}"
    x, w, ends = (
        f"tensor<?x{depth}xbf16>",
        f"tensor<{groups}x{stored}xbf16>",
        f"tensor<{groups}xi32>",
    )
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
          %rows = tensor.dim %x, %c0 : {x}
          %gate = tensor.extract_slice %acc[0, 0] [%rows, {width}] [1, 1] : {acc} to {value}
          %up = tensor.extract_slice %acc[0, {width}] [%rows, {width}] [1, 1] : {acc} to {value}
          %active = tile.silu %gate : {value}
          %value = arith.mulf %active, %up : {value}""",
    }
    return f"""
        func.func @product(%x: {x}, %w: {w}, %ends: {ends}) -> {out} {{
          %acc = tile.grouped_gemm %x, %w, %ends {"{transpose_b}" if transposed else ""}
              : ({x}, {w}, {ends}) -> {acc}
          {bodies[epilogue]}
          %out = tile.epilogue_shuffle {"%value" if epilogue else "%acc"} : {value} to {out}
          return %out : {out}
        }}"""


@functools.cache
def compile_product(source: str, schedule: str = "", target: str | None = None) -> tile_mlir.Module:
    return tile_mlir.compile(source, target, schedule=schedule)


def bind(module: tile_mlir.Module, case: workloads.Grouped) -> Run:
    return functools.partial(
        module, case.x, case.w.mT if is_transposed(case) else case.w, case.offs
    )


def product(
    case: workloads.Grouped, epilogue: str = "", schedule: str = "", target: str | None = None
) -> Run:
    return bind(compile_product(source_of(case, epilogue), schedule, target), case)
