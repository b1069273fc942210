"""Faults that grouped GEMM kernels are known for. tile-run fills outputs, workspace and padding
with NaN, and watches the bytes around each buffer."""

import argparse
import math
import random
import re
import struct
import sys
import tempfile
import unittest
from pathlib import Path

from program import Dim, Program, run

#: Each element type's NumPy descriptor and `struct` code. Types that NumPy lacks go as their bits.
FORMATS = {
    "f16": ("<f2", "e"),
    "f32": ("<f4", "f"),
    "i32": ("<i4", "i"),
    "bf16": ("<u2", "H"),
    "f8E4M3FN": ("|u1", "B"),
    "f8E4M3FNUZ": ("|u1", "B"),
}


def write_npy(path, tensor, values):
    descriptor, code = FORMATS[tensor.element]
    shape = tuple(dim.size for dim in tensor.dims)
    header = f"{{'descr': '{descriptor}', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    data = struct.pack(f"<{len(values)}{code}", *values)
    path.write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data)


def read_npy(path, tensor):
    count = math.prod(dim.size for dim in tensor.dims)
    layout = struct.Struct(f"<{count}{FORMATS[tensor.element][1]}")
    data = path.read_bytes()
    return list(layout.unpack_from(data, len(data) - layout.size))


def round_to_bf16(value):
    (bits,) = struct.unpack("<I", struct.pack("<f", value))
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16


def gemm(sizes, k=64, n=64, rows=None, element="f16", out="f32", transpose_b=True, gated=False):
    p = Program()
    x = p.argument([Dim(sum(sizes) if rows is None else rows, dynamic=True), Dim(k)], element)
    ends = p.ends(sizes)
    y = p.product(x, p.weights(x, ends, Dim(n), transpose_b), ends, transpose_b)
    if gated:
        gate, up = p.halves(y, interleaved=False)
        y = p.apply("arith.mulf", p.apply("tile.silu", gate), up)
    p.results.append(p.shuffle(y, out))
    return p


class Faults(unittest.TestCase):
    options = None

    def attempt(self, program, *flags, x=None, ends=None, weights=None):
        """The outcome, and the result's elements. Arguments that are not given are random."""
        with tempfile.TemporaryDirectory() as name:
            result = Path(name) / "result.npy"
            flags = [*flags, f"--output={result}"]
            for tensor, values in zip(program.arguments, [x, ends, weights], strict=False):
                path = Path(name) / f"{tensor.name[1:]}.npy"
                if values is not None:
                    write_npy(path, tensor, values)
                flags.append(f"--input={'random' if values is None else path}")
            flags += [f"--target={self.options.target}", f"--device={self.options.device}"]
            outcome = run(program, flags, self.options.tile_run)
            self.assertEqual(result.exists(), outcome.status == 0, outcome.transcript)
            return outcome, read_npy(result, program.results[0]) if result.exists() else None

    def check(self, program, *flags, **arguments):
        outcome, result = self.attempt(program, "--check", *flags, **arguments)
        self.assertEqual(outcome.status, 0, outcome.transcript)
        return result

    def refuse(self, pattern, program, *flags, **arguments):
        outcome, _ = self.attempt(program, *flags, **arguments)
        self.assertEqual(outcome.status, 1, outcome.transcript)
        self.assertRegex(outcome.output, pattern)

    def test_no_spare_tiles(self):
        if self.options.device != "sim":
            self.skipTest("only the simulator counts instructions")

        def instructions(sizes):
            outcome, _ = self.attempt(gemm(sizes), "--counters", "--schedule=tile = [64, 64, 64]")
            counts = re.findall(r": (\d+) instructions", outcome.output)
            self.assertTrue(counts, outcome.transcript)
            return sum(map(int, counts))

        self.assertEqual(instructions([64, 128]), 3 * instructions([64, 0]))

    def test_tile_across_two_groups(self):
        self.check(gemm([63, 77]))

    def test_empty_groups(self):
        self.check(gemm([0, 5, 0]))

    def test_no_rows(self):
        self.assertEqual(self.check(gemm([0, 0], k=256)), [])

    def test_empty_sum(self):
        self.assertEqual(self.check(gemm([3, 2], k=0)), [0] * 5 * 64)

    def test_rows_past_the_last_end(self):
        result = self.check(gemm([16, 24], rows=64), x=[1] * 40 * 64 + [math.nan] * 24 * 64)
        self.assertEqual(result[40 * 64 :], [0] * 24 * 64)

    def test_epilogue_applies_past_the_last_end(self):
        program = gemm([16, 24], rows=300)
        program.results = [program.apply("arith.addf", program.results[0], 2.0)]
        self.assertEqual(self.check(program)[40 * 64 :], [2] * 260 * 64)

    def test_nan_in_a_neighbour(self):
        def poison_middle(count):
            return [1] * count + [math.nan] * count + [1] * count

        # Without transpose_b, the tail of K borders on the next group's weights.
        for transpose_b in (False, True):
            program = gemm([5, 5, 5], k=24, transpose_b=transpose_b)
            result = self.check(program, x=poison_middle(5 * 24), weights=poison_middle(24 * 64))
            self.assertEqual(result[: 5 * 64] + result[10 * 64 :], [24] * 10 * 64)

    def test_bad_ends_on_the_host(self):
        for ends in ([40, 16], [-1, 16], [16, 65]):
            self.refuse("error: .*end", gemm([32, 32]), ends=ends)

    def test_bad_ends_on_the_device(self):
        p = Program()
        x = p.argument([Dim(64), Dim(64)], "f16")
        ends = p.apply("arith.subi", p.argument([Dim(2)], "i32"), 1)
        p.results.append(p.product(x, p.weights(x, ends, Dim(64), True), ends, True))
        self.check(p, ends=[17, 65])
        for ends in ([41, 17], [0, 17], [17, 66]):
            self.refuse("(?i)trap|launch.fail|illegal.instruction", p, ends=ends)

    def test_odd_sizes(self):
        for k, n, transpose_b in [
            (20, 64, False),
            (28, 64, True),
            (1025, 16, True),
            (64, 7, False),
        ]:
            self.check(gemm([9, 30], k=k, n=n, out="f16", transpose_b=transpose_b))

    def test_unaligned_and_strided_operands(self):
        for place in ("2:offset=1", "0:offset=1,pad=3", "0:transpose", "2:pad=8"):
            self.check(gemm([9, 30], gated=True), f"--place={place}")

    def test_offsets_past_32_bits(self):
        if self.options.device != "gpu":
            self.skipTest("needs 9 GB of device memory")
        self.check(gemm([30, 36]), f"--place=0:pad={2**26}")
        self.check(gemm([30, 0, 36], n=22), f"--place=2:pad={2**26}")

    def test_many_experts(self):
        for groups in (1025, 2048):
            sizes = [3 if group % 512 in (0, 511) else 0 for group in range(groups)]
            self.check(gemm(sizes, k=16, n=16))

    def test_no_drift(self):
        program = gemm([70, 3], k=512)
        self.assertEqual(self.check(program), self.check(program))

    def test_silu_at_the_extremes(self):
        for element in ("f16", "f32"):
            p = Program()
            p.results.append(p.apply("tile.silu", p.argument([Dim(6)], element)))
            *numbers, nan = self.check(p, x=[100, -100, 65504, -65504, -math.inf, math.nan])
            for found, expected in zip(numbers, [100, 0, 65504, 0, 0], strict=True):
                self.assertAlmostEqual(found, expected, delta=1e-5 * expected + 1e-30)
            self.assertTrue(math.isnan(nan))

    def test_swiglu_rounds_once(self):
        def swiglu(out):
            return self.check(gemm([20, 20], k=8, element="bf16", out=out, gated=True))

        self.assertEqual(swiglu("bf16"), [round_to_bf16(value) for value in swiglu("f32")])

    def test_fp8_accumulates_in_f32(self):
        element, bias = ("f8E4M3FNUZ", 8) if self.options.target == "gfx942" else ("f8E4M3FN", 7)
        k, n = 16384, 8
        generator = random.Random(0)
        x, weights = (generator.choices(range(0x30, 0x48), k=size) for size in (k, n * k))

        def decode(bits):
            return (1 + bits % 8 / 8) * 2.0 ** (bits // 8 - bias)

        program = gemm([1], k=k, n=n, element=element)
        outcome, result = self.attempt(program, x=x, weights=weights)
        if outcome.status == 1 and f"found '{element}'" in outcome.output:
            self.skipTest("the compiler refuses fp8 on this target")
        self.assertEqual(outcome.status, 0, outcome.transcript)
        for column, found in enumerate(result):
            exact = sum(decode(x[i]) * decode(weights[column * k + i]) for i in range(k))
            self.assertAlmostEqual(found, exact, delta=1e-3 * exact)

    def test_shared_memory_overrun(self):
        self.refuse(
            r"<stdin>:\d+:\d+: error: .*\d{5,} bytes.*\d{5,}",
            gemm([256], k=4096, n=256),
            "--schedule=tile = [128, 128, 256], stages = 4",
        )

    def test_unusual_tiles(self):
        for rows in (96, 192):
            schedule = f"--schedule=tile = [{rows}, 64, 64]"
            outcome, _ = self.attempt(gemm([100, 200]), "--check", schedule)
            if outcome.status != 0:
                self.assertEqual(outcome.status, 1, outcome.transcript)
                self.assertRegex(outcome.output, r"<stdin>:\d+:\d+: error: ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", required=True)
    parser.add_argument("--device", choices=["sim", "gpu"], default="sim")
    parser.add_argument("--tile-run", default="tile-run", help="the path of the program")
    Faults.options, rest = parser.parse_known_args()
    unittest.main(argv=[sys.argv[0], *rest])
