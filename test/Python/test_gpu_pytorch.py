"""The ops among PyTorch's streams, graphs, compiler and autograd."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tile_mlir
from common import output_of, start_python
from gpu_common import (
    assert_close,
    check_product,
    layer_operands,
    operands,
    randn,
    reference,
    tile,
    torch,
)

pytestmark = pytest.mark.usefixtures("gpu")
PRELUDE = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); from gpu_common import *\n"


@pytest.mark.parametrize("trains", [False, True])
def test_opcheck(trains):
    a, b, offs = operands([16, 48], 64, 128)
    x, gate_up, down, ids, weights = layer_operands(9)
    bias = randn(2, 128)
    for tensor in (a, b, bias, x, gate_up, down, weights):
        tensor.requires_grad_(trains)
    ops, options = torch.ops.tile_mlir, ("concatenated", "silu", 1.0, 1.0)
    torch.library.opcheck(ops.grouped_mm, (a, b, offs, None, None))
    torch.library.opcheck(ops.grouped_mm, (a, b, offs, bias, torch.float32))
    torch.library.opcheck(ops.silu, (a,))
    torch.library.opcheck(ops.silu_and_mul, (a,))
    layer = (x, gate_up, down, ids, weights, None, None)
    if trains:
        torch.library.opcheck(ops.moe_saving, (*layer, *options))
    else:
        torch.library.opcheck(ops.moe, (*layer, None, None, *options))


def test_torch_compile():
    def layer(a, b, offs):
        return tile.silu(tile.silu_and_mul(tile.grouped_mm(a, b, offs=offs))) * 2

    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    for sizes in ([16, 48], [5, 30]):
        arguments = operands(sizes, 64, 128)
        assert torch.equal(compiled(*arguments), layer(*arguments))


def test_graph_replay_reads_new_ends():
    # No other test has this shape, so the kernel is compiled and loaded during the capture.
    a, b, offs = operands([16, 48], 64, 136)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = tile.grouped_mm(a, b, offs=offs)
    for first_end in (16, 0):
        offs[0] = first_end
        graph.replay()
        assert_close(out, reference(a, b, offs))


def test_streams_and_graphs_at_once():
    """The product is large enough for its blocks to draw their tiles from a counter."""
    a, b, offs = operands([3000, 0, 1, 5000], 512, 2048)
    expected = check_product(a, b, offs)
    graphs, found = [torch.cuda.CUDAGraph() for _ in range(2)], []
    for graph in graphs:
        with torch.cuda.graph(graph):
            found.append(tile.grouped_mm(a, b, offs=offs))
    streams = [torch.cuda.Stream() for _ in graphs]
    for _ in range(20):
        for stream, graph in zip(streams, graphs, strict=True):
            with torch.cuda.stream(stream):
                graph.replay()
                found.append(tile.grouped_mm(a, b, offs=offs))
    torch.cuda.synchronize()
    assert all(torch.equal(result, expected) for result in found)


def test_side_stream():
    a, b, offs = operands([16, 48], 64, 128)
    check_product(a, b, offs)
    late = torch.zeros_like(a)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        found = tile.grouped_mm(late.copy_(a), b, offs=offs)
    torch.cuda.synchronize()
    assert_close(found, reference(a, b, offs))


def test_gpu_that_is_not_current():
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    check_product(*(tensor.to("cuda:1") for tensor in operands([16, 48], 64, 128)))
    assert torch.cuda.current_device() == 0


def test_threads_on_a_cold_kernel():
    a, b, offs = operands([16, 48], 64, 144)
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(lambda _: tile.grouped_mm(a, b, offs=offs), range(32)):
            assert_close(found, reference(a, b, offs))


def test_processes_on_a_cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILE_MLIR_CACHE", str(tmp_path))
    code = PRELUDE + "check_product(*operands([16, 48], 64, 128))"
    for process in [start_python(code) for _ in range(8)]:
        output_of(process)
    assert len(list(tmp_path.glob("*/*"))) == 1


def test_bad_ends_trap():
    code = PRELUDE + (
        "a, b, offs = operands([16, 48], 64, 128)\n"
        "tile.grouped_mm(a, b, offs=offs.new_tensor({}))\n"
        "print('launched', flush=True)\n"
        "torch.cuda.synchronize()"
    )
    for process in [start_python(code.format(ends)) for ends in ([40, 16], [-1, 64], [16, 65])]:
        output, errors = process.communicate()
        assert (output, process.returncode != 0) == ("launched\n", True), errors
        assert "illegal memory access" not in errors


def test_errors_name_the_argument():
    a, b, offs = operands([16, 48], 64, 128)
    for name, value, message in [
        ("a", a.double(), "found torch.float64"),
        ("a", a[:, :32], "expected tensor<?x64xbf16>, found tensor<64x32xbf16>"),
        ("b", b.half(), "expected tensor<2x64x128xbf16>, found tensor<2x64x128xf16>"),
        ("offs", offs.cpu(), "found one on the CPU"),
        ("offs", offs[:1], "expected tensor<2xi32>"),
        ("bias", randn(3, 128), "expected tensor<2x128xbf16>"),
        ("out_dtype", torch.int8, "found torch.int8"),
    ]:
        with pytest.raises(tile_mlir.Error, match=f"argument '{name}': .*{re.escape(message)}"):
            tile.grouped_mm(**{"a": a, "b": b, "offs": offs, name: value})
    with pytest.raises(tile_mlir.Error, match="argument 'offs': expected a tensor"):
        tile.grouped_mm(a, b)
    with pytest.raises(tile_mlir.Error, match="argument 'x': expected an even last dimension"):
        tile.silu_and_mul(a[:, :7])
