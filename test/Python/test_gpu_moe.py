import pytest
import tile_mlir
from gpu_common import assert_near, layer_operands, reference_moe, tile, torch

pytestmark = pytest.mark.usefixtures("gpu")


def check_layer(*operands, **options):
    found = tile.moe(*operands, **options)
    assert found.dtype == operands[0].dtype
    assert_near(found, reference_moe(*operands, **options))
    return found


@pytest.mark.parametrize("tokens", [0, 1, 33, 700])
def test_token_counts(tokens):
    check_layer(*layer_operands(tokens))


def test_large_input_frees_the_hidden_rows_before_the_result():
    x, *others = layer_operands(16384, hidden=1024, inner=512)
    check_layer(x, *others)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    tile.moe(x, *others)
    # The slots' outputs are twice the size of x, and their hidden rows once.
    assert torch.cuda.max_memory_allocated() - before < 3.1 * x.nbytes


@pytest.mark.parametrize(
    "sizes",
    [{"hidden": 100, "inner": 37}, {"experts": 2048, "top_k": 10}, {"experts": 1, "top_k": 1}],
    ids=["odd", "many_experts", "one_expert"],
)
def test_sizes(sizes):
    check_layer(*layer_operands(70, **{"hidden": 64, "inner": 32, **sizes}))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_types(dtype):
    x, gate_up, down, ids, weights = layer_operands(70, dtype=dtype)
    check_layer(x, gate_up, down, ids.long(), weights.to(dtype))


@pytest.mark.parametrize(
    ("gate", "activation"),
    [
        ("interleaved", "silu"),
        ("concatenated", "gelu"),
        ("concatenated", "gelu_tanh"),
        (None, "relu"),
        (None, "relu2"),
    ],
)
def test_activations(gate, activation):
    check_layer(*layer_operands(70, gated=bool(gate)), gate=gate, activation=activation)


def test_gpt_oss():
    x, gate_up, down, ids, weights = layer_operands(70)
    gate_up, down = (tensor.mT.contiguous().mT for tensor in (gate_up, down))
    biases = {"gate_up_bias": gate_up[..., 0] * 8, "down_bias": down[..., 0] * 8}
    options = {"gate": "interleaved", "activation": "clamped_swiglu", "limit": 1.0}
    check_layer(x, gate_up, down, ids, weights, **biases, **options)


def test_skipped_slots_add_nothing():
    x, gate_up, down, ids, weights = layer_operands(70)
    ids[::2, 0], ids[::3, 1], ids[5] = -1, len(down), 2**30
    weights[(ids < 0) | (ids >= len(down))] = torch.nan
    assert not check_layer(x, gate_up, down, ids, weights)[5].any()


def test_nan_stays_with_its_expert():
    x, gate_up, down, ids, weights = layer_operands(70)
    gate_up[3] = torch.nan
    found = tile.moe(x, gate_up, down, ids, weights)
    assert torch.equal(found.isnan().any(1), (ids == 3).any(1))


def test_no_drift():
    operands = layer_operands(700)
    first = tile.moe(*operands)
    assert all(torch.equal(first, tile.moe(*operands)) for _ in range(10))


def test_graph_replay_reads_new_ids():
    operands = layer_operands(33)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = tile.moe(*operands)
    for _ in range(2):
        operands[3].random_(-1, 4)
        graph.replay()
        assert_near(found, reference_moe(*operands))


def test_torch_compile():
    compiled = torch.compile(tile.moe, fullgraph=True, dynamic=True, backend="aot_eager")
    for tokens in (33, 70):
        operands = layer_operands(tokens)
        assert torch.equal(compiled(*operands), tile.moe(*operands))


def test_errors_name_the_argument():
    names = ("x", "gate_up", "down", "ids", "weights")
    good = dict(zip(names, layer_operands(8), strict=True))
    for name, value in [
        ("x", good["x"][:, 1:]),
        ("gate_up", good["gate_up"].mT),
        ("down", good["down"][0]),
        ("ids", good["weights"]),
        ("weights", good["weights"][:, :1]),
        ("down_bias", good["x"][:1]),
        ("activation", "swish"),
    ]:
        with pytest.raises(tile_mlir.Error, match=f"moe: argument '{name}': expected"):
            tile.moe(**{**good, name: value})
