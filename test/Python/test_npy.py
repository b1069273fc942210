"""tile-run on files as NumPy writes and reads them."""

import numpy as np
import pytest
from common import EXAMPLES, tile_run

BF16_SILU = b"""
func.func @silu(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = tile.silu %x : tensor<?xbf16>
  return %y : tensor<?xbf16>
}"""


@pytest.fixture
def run(tmp_path):
    """Runs a program on arrays or on the bytes of files, and gives the result or the error."""

    def run(*arrays, program=EXAMPLES / "odd_k.mlir", source=b""):
        paths = [tmp_path / f"{index}.npy" for index in range(len(arrays))]
        for path, array in zip(paths, arrays, strict=True):
            path.write_bytes(array) if isinstance(array, bytes) else np.save(path, array)
        out = tmp_path / "out.npy"
        files = [*(f"--input={path}" for path in paths), f"--output={out}"]
        status, output = tile_run(program, "--target=sm_80", *files, source=source)
        assert (status, out.exists()) in [(0, True), (1, False)], output
        return output if status else np.load(out)

    return run


random = np.random.default_rng(0)
X = random.integers(-4, 4, (64, 20)).astype(np.float16)
W = random.integers(-4, 4, (1, 20, 64)).astype(np.float16)
ENDS = np.array([40], np.int32)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("ends", [np.int32, np.int64])
def test_product(run, order, ends):
    expected = X.astype(np.float32) @ W[0]
    expected[40:] = 0
    found = run(X.copy(order), W.copy(order), ENDS.astype(ends))
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("dtype", ["V2", "<u2"])
def test_bf16(run, dtype):
    zero, thirty_two, minus_infinity = 0x0000, 0x4200, 0xFF80
    x = np.array([zero, thirty_two, minus_infinity], np.uint16).view(dtype)
    found = run(x, program="-", source=BF16_SILU).view(np.uint16)
    assert list(found & 0x7FFF) == [zero, thirty_two, zero]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((X.T, W, ENDS), "0.npy: expected tensor<64x20xf16>, found tensor<20x64xf16>"),
        ((X, W.astype(float), ENDS), "expected tensor<1x20x64xf16>, found tensor<1x20x64xf64>"),
        ((X.astype(">f2"), W, ENDS), "found elements of NumPy's type '>f2'"),
        ((X, W, np.array([65])), "argument 2: expected the end of group 0 to lie between 0 and 64"),
        ((X, W, np.array([2**32])), "4294967296 does not fit in i32"),
        ((X, W), "expected an --input for each of 3 arguments, found 2"),
        ((b"1,2,3", W, ENDS), "0.npy: expected a .npy file"),
        ((b"\x93NUMPY\x01\x00\xff\xff{'descr'", W, ENDS), "expected a .npy header"),
    ],
)
def test_bad_files(run, arrays, message):
    assert message in run(*arrays)


def test_truncated_file(run, tmp_path):
    np.save(tmp_path / "whole.npy", X)
    truncated = (tmp_path / "whole.npy").read_bytes()[:-2]
    assert "expected 2560 bytes of elements, found 2558" in run(truncated, W, ENDS)
