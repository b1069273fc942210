"""Draws random programs, and compares the compiled kernels with the CPU reference.

With the other options unchanged, `--first n --count 1` repeats case n.
"""

import argparse
import os
import random
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from program import Dim, Program, run

TARGETS = ["sm_80", "sm_86", "sm_89", "sm_90a", "gfx90a", "gfx942", "gfx950"]
FLOATS = ["f16", "bf16", "f32"]
FP8 = {target: ["f8E4M3FN", "f8E5M2"] for target in ("sm_89", "sm_90a", "gfx950")}
FP8["gfx942"] = ["f8E4M3FNUZ", "f8E5M2FNUZ"]


class Case:
    """A random program, and the options to run it with."""

    def __init__(self, number, settings):
        self.random = random.Random(f"{settings.seed}/{number}")
        self.settings = settings
        self.program = Program()
        self.ends = None
        self.target = settings.targets[number % len(settings.targets)]
        self.schedule = None
        forms = [self.layer, self.two_layers, self.experts, self.matrices, self.block_scales]
        odds = [12, 2, 2, 3, 2 * (settings.fp8 and self.target in FP8)]
        self.random.choices([*forms, self.elementwise], [*odds, 4])[0]()
        self.options = [f"--target={self.target}", f"--seed={number}", *self.placements()]
        if self.schedule:
            self.options.append(f"--schedule={self.schedule}")

    def chance(self, probability):
        return self.random.random() < probability

    def size(self, largest):
        """Mostly what suits the hardware, or just misses it."""
        largest *= self.settings.scale
        aligned = 16 * self.random.randint(1, max(1, largest // 16))
        near = aligned + self.random.choice([-8, -4, -1, 1, 2])
        sizes = [0, 1, aligned, near, self.random.randint(2, largest)]
        return self.random.choices(sizes, [1, 1, 12, 5, 5])[0]

    def dim(self, largest):
        return Dim(self.size(largest), self.chance(0.3))

    def placements(self):
        for number, argument in enumerate(self.program.arguments):
            choices = [f"offset={self.random.choice([1, 2, 4])}"]
            if argument.dims:
                choices.append(f"pad={self.random.choice([1, 4, 8])}")
            if len(argument.dims) >= 2:
                choices.append("transpose")
            if self.chance(0.1):
                yield f"--place={number}:{self.random.choice(choices)}"

    def operand(self, dims):
        argument = self.program.argument(dims, self.random.choice(FLOATS))
        return self.program.convert(argument, "f32")

    def combine(self, x):
        """Adds or multiplies by a residual, a broadcast operand or values by group."""
        p = self.program
        if self.ends and self.chance(0.4):
            columns = x.dims[1:] if self.chance(0.7) else ()
            other = p.expand_groups(self.operand([*self.ends.dims, *columns]), self.ends, x)
            new_axes = [] if columns else [1]
        else:
            new_axes = [axis for axis in range(len(x.dims)) if self.chance(0.5)]
            other = self.operand([d for axis, d in enumerate(x.dims) if axis not in new_axes])
        if new_axes:
            other = p.broadcast(other, x, new_axes)
        operands = self.random.sample([x, other], 2)
        return p.apply(self.random.choice(["arith.addf", "arith.subf", "arith.mulf"]), *operands)

    def activate(self, x):
        apply = self.program.apply
        match self.random.choice(["silu", "silu", "gelu", "tanh", "relu2", "clamp"]):
            case "silu":
                return apply("tile.silu", x)
            case "gelu":
                erf = apply("math.erf", apply("arith.mulf", x, 0.70710678))
                return apply(
                    "arith.mulf", apply("arith.mulf", x, 0.5), apply("arith.addf", erf, 1.0)
                )
            case "tanh":
                return apply("math.tanh", x)
            case "relu2":
                relu = apply("arith.maximumf", x, 0.0)
                return apply("arith.mulf", relu, relu)
            case _:
                return apply("arith.minimumf", apply("arith.maximumf", x, -0.5), 0.75)

    def chain(self, x, longest):
        for _ in range(self.random.randint(0, longest)):
            x = self.combine(x) if self.chance(0.5) else self.activate(x)
        return x

    def gate(self, gate, up):
        return self.program.apply("arith.mulf", self.activate(gate), up)

    def operand_rows(self, rows, columns, element):
        """An argument, or rows that are gathered from one."""
        p = self.program
        if self.chance(0.8):
            return p.argument([rows, columns], element)
        return p.gather(p.argument([self.dim(100), columns], element), p.argument([rows], "i32"))

    def input_rows(self, elements):
        groups = self.random.choice([1, 2, 3, 5, 40])
        sizes = [self.size(150) if self.chance(3 / groups) else 0 for _ in range(groups)]
        spare = self.size(70) if self.chance(0.3) else 0
        rows = Dim(sum(sizes) + spare, self.chance(0.6))
        x = self.operand_rows(rows, self.dim(200), self.random.choice(elements))

        self.ends = self.program.ends(sizes, self.chance(0.2), self.random.choice(["i32", "i64"]))
        return x

    def product(self, x):
        """A product and its epilogue, gated in any of the three ways or not at all."""
        p = self.program
        columns, transpose_b = self.dim(200), self.chance(0.5)

        def multiply(width):
            return p.product(x, p.weights(x, self.ends, width, transpose_b), self.ends, transpose_b)

        form = self.random.choices(["plain", "halves", "interleaved", "pair"], [5, 1, 1, 1])[0]
        if form == "plain":
            y = multiply(columns)
        elif form == "pair":
            y = self.gate(multiply(columns), self.chain(multiply(columns), 1))
        else:
            wide = self.chain(multiply(Dim(2 * columns.size, columns.dynamic)), 1)
            y = self.gate(*p.halves(wide, interleaved=form == "interleaved"))
        return self.chain(y, 3)

    def store(self, y):
        element = self.random.choice(FLOATS)
        if len(y.dims) == 2 and self.chance(0.7):
            y = self.program.shuffle(y, element, transpose=self.chance(0.4))
        self.program.results.append(self.program.convert(y, element))

    def layer(self):
        elements = ["f16", "bf16"] * 3 + ["f32"]
        if self.chance(0.1) and self.settings.fp8:
            elements = FP8.get(self.target, elements)
        y = self.product(self.input_rows(elements))
        self.store(y)
        if self.chance(0.1):
            self.store(self.chain(y, 2))
        self.draw_schedule(0.3)

    def draw_schedule(self, probability):
        if not self.chance(probability):
            return
        choose = self.random.choice
        tile = [choose([32, 64, 96, 128, 192]), choose([32, 64, 128, 256]), choose([32, 64])]
        fields = [f"tile = {tile}", *choose([[], ["stages = 2"], ["stages = 3"]])]
        if self.target == "sm_90a":
            fields[0] = f"tile = {[tile[0], choose([64, 128, 256]), 64]}"
            fields += choose([[], ["cluster = 2, stack = 1"], ["cluster = 2, stack = 2"]])
            fields += choose([[], ["turns = 2"]]) + choose([["deal = rounds"], ["deal = queue"]])
        self.schedule = ", ".join(fields)

    def experts(self):
        """Routing, a product of gathered rows, and a combine."""
        p, tokens = self.program, self.dim(60)
        x = p.argument([tokens, self.dim(200)], self.random.choice(FLOATS))
        choices = Dim(self.random.randint(1, 4), False)
        ids = p.argument([tokens, choices], self.random.choice(["i32", "i64"]))
        rows, self.ends, positions = p.route(ids, self.random.choice([1, 3, 40]))
        values = self.product(p.gather(x, rows))
        weights = [p.argument(ids.dims, self.random.choice(FLOATS))] if self.chance(0.7) else []
        self.ends = None
        total = p.call("tile.combine", [values, positions, *weights], [tokens, values.dims[1]])
        self.store(self.chain(total, 1))
        self.draw_schedule(0.3)

    def matrices(self):
        """A ragged K, or a batch."""
        p = self.program
        if self.chance(0.7):
            x = self.input_rows(FLOATS)
            rhs = self.operand_rows(x.dims[0], self.dim(200), x.element)
            dims = [self.ends.dims[0], x.dims[1], rhs.dims[1]]
            y = p.call("tile.ragged_k_gemm", [p.transpose(x, [1, 0]), rhs, self.ends], dims)
        else:
            groups, depth, element = self.dim(4), self.dim(200), self.random.choice(FLOATS)
            dims = [groups, self.dim(100), self.dim(100)]
            lhs = p.argument([*dims[:2], depth], element)
            y = p.call(
                "tile.batch_gemm", [lhs, p.argument([groups, depth, dims[2]], element)], dims
            )
        self.ends = None
        self.store(self.chain(y, 2))
        self.draw_schedule(0.5)

    def block_scales(self):
        p, transpose_b = self.program, self.chance(0.8)
        x = self.input_rows(FP8[self.target])
        weights = p.weights(x, self.ends, self.dim(300), transpose_b)
        blocks = [Dim(-(-dim.size // 128), dim.dynamic) for dim in (x.dims[1], *weights.dims[1:])]
        shapes = [x.dims[0], blocks[0]], [weights.dims[0], *blocks[1:]]
        scales = [p.argument(dims, "f32") for dims in shapes]
        self.store(self.chain(p.product(x, weights, self.ends, transpose_b, scales), 2))
        if self.target == "sm_90a" and self.chance(0.5):
            self.schedule = 'mma = "wgmma_fp8_m64", cluster = ' + self.random.choice("12")
            self.schedule += self.random.choice(["", ", scale_copy = registers"])

    def two_layers(self):
        x = self.input_rows(FLOATS)
        self.store(self.product(self.program.convert(self.product(x), x.element)))

    def elementwise(self):
        rank = self.random.randint(0, 4)
        dims = [self.dim([5000, 100, 16, 6][rank - 1]) for _ in range(rank)]
        if dims and self.chance(0.3):
            wide = self.operand([*dims[:-1], Dim(2 * dims[-1].size, dims[-1].dynamic)])
            y = self.gate(*self.program.halves(wide, interleaved=self.chance(0.3)))
        else:
            y = self.activate(self.operand(dims))
        if rank > 1 and self.chance(0.2):
            y = self.program.transpose(y, self.random.sample(range(rank), rank))
        self.store(self.chain(y, 2))


def is_refused_schedule(case, outcome):
    """A drawn schedule may not suit the chip, which must be a located error."""
    located = re.search(r"^<stdin>:\d+:\d+: error: ", outcome.output, re.MULTILINE)
    return bool(case.schedule and outcome.status == 1 and located)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the largest sizes")
    parser.add_argument("--fp8", action="store_true", help="also draw fp8 operands")
    parser.add_argument("--device", choices=["sim", "gpu"], default="sim")
    parser.add_argument("--targets", type=lambda text: text.split(","), default=TARGETS)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--tile-run", default="tile-run", help="the path of the program")
    options = parser.parse_args()

    def check(number):
        case = Case(number, options)
        flags = [*case.options, f"--device={options.device}", "--check"]
        outcome = run(case.program, flags, options.tile_run)
        verdict = "passed"
        if is_refused_schedule(case, outcome):
            # The schedule is to blame only if the program is right without it.
            verdict = "refused"
            flags.remove(f"--schedule={case.schedule}")
            outcome = run(case.program, flags, options.tile_run)
        if outcome.status == 0 and outcome.output.count(", ok\n") == len(case.program.results):
            return verdict
        print(
            f"case {number} failed with status {outcome.status}:\n{outcome.transcript}", flush=True
        )
        return "failed"

    with ThreadPoolExecutor(options.jobs) as pool:
        counts = Counter(pool.map(check, range(options.first, options.first + options.count)))
    print(
        f"{counts['passed'] + counts['refused']} passed ({counts['refused']} after their schedule "
        f"was refused), {counts['failed']} failed"
    )
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
