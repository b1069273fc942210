"""Usage: large.py ops|inputs|layers|functions COUNT. Prints a program that is large in one way."""

import sys

X, W, ENDS = "tensor<?x64xf32>", "tensor<2x64x64xf32>", "tensor<2xi32>"


def function(name, steps, arguments=()):
    """Step i computes %v{i + 1} from %v{i}."""
    signature = ", ".join([f"%v0: {X}", f"%w: {W}", f"%e: {ENDS}", *arguments])
    body = "\n".join(f"  %v{i + 1} = {step}" for i, step in enumerate(steps))
    return f"func.func @{name}({signature}) -> {X} {{\n{body}\n  return %v{len(steps)} : {X}\n}}"


def silu(i):
    return f"tile.silu %v{i} : {X}"


def layers(count):
    product = f"tile.grouped_gemm %v{{}}, %w, %e : ({X}, {W}, {ENDS}) -> {X}"
    return [silu(i) if i % 2 else product.format(i) for i in range(2 * count)]


kind, count = sys.argv[1], int(sys.argv[2])
if kind == "ops":
    print(function("f", [silu(i) for i in range(count)]))
elif kind == "inputs":
    sums = [f"arith.addf %v{i}, %a{i} : {X}" for i in range(count - 1)]
    print(function("f", sums, [f"%a{i}: {X}" for i in range(count - 1)]))
elif kind == "layers":
    print(function("f", layers(count)))
else:
    print("\n".join(function(f"f{i}", layers(2)) for i in range(count)))
