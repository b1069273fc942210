"""Gradients of the expert layer and of SiLU, against f64."""

import subprocess
import sys

import pytest
from common import EXAMPLES
from gpu_common import activate, assert_near, layer_operands, randn, reference_moe, tile, torch

pytestmark = pytest.mark.usefixtures("gpu")
NAMES = ("x", "gate_up", "down", "ids", "weights")


def arguments(*sizes, **options):
    return dict(zip(NAMES, layer_operands(*sizes, **options), strict=True))


def gradients(function, tensors, wanted=None, exact=False, **options):
    """By name. The output's gradient is the same in every call."""
    wanted = wanted or [name for name, tensor in tensors.items() if tensor.is_floating_point()]
    leaves = {name: tensors[name].detach() for name in wanted}
    leaves = {name: (t.double() if exact else t).requires_grad_() for name, t in leaves.items()}
    out = function(**{**tensors, **leaves}, **options)
    torch.manual_seed(1)
    found = torch.autograd.grad(out, list(leaves.values()), randn(*out.shape).to(out.dtype))
    return dict(zip(leaves, found, strict=True))


def check(tensors, wanted=None, function=tile.moe, **options):
    found = gradients(function, tensors, wanted, **options)
    expected = gradients(reference_moe, tensors, wanted, exact=True, **options)
    for name, gradient in found.items():
        assert gradient.dtype == tensors[name].dtype
        error = (gradient - expected[name]).norm() / expected[name].norm()
        assert error < (1e-5 if tensors["x"].dtype == torch.float32 else 1.5e-2), name
    return found


@pytest.mark.parametrize("tokens", [1, 70, 700])
def test_token_counts(tokens):
    check(arguments(tokens))


def test_no_tokens():
    assert not any(gradient.any() for gradient in gradients(tile.moe, arguments(0)).values())


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_odd_sizes(dtype):
    check(arguments(33, hidden=100, inner=37, dtype=dtype))


@pytest.mark.parametrize(
    ("gate", "activation"),
    [("interleaved", "gelu"), ("concatenated", "gelu_tanh"), (None, "relu2")],
)
def test_activations(gate, activation):
    check(arguments(70, gated=bool(gate)), gate=gate, activation=activation)


@pytest.mark.parametrize(("dtype", "limit"), [(torch.bfloat16, 7.0), (torch.float32, 1.0)], ids=str)
def test_gpt_oss(dtype, limit):
    """Rounding the pre-activation would move values across a limit that is reached."""
    tensors = arguments(70, dtype=dtype)
    for name in ("gate_up", "down"):
        tensors[name] = tensors[name].mT.contiguous().mT
        tensors[f"{name}_bias"] = tensors[name][..., 0] * 8
    found = check(tensors, gate="interleaved", activation="clamped_swiglu", limit=limit)
    assert all(found[name].stride() == tensors[name].stride() for name in ("gate_up", "down"))


@pytest.mark.parametrize("name", ["x", "down", "weights"])
def test_one_gradient(name):
    check(arguments(70), [name])


def test_skipped_slots_and_idle_experts_get_zero():
    tensors = arguments(70)
    ids = tensors["ids"]
    ids[ids == 3], ids[5] = -1, 8
    skipped = (ids < 0) | (ids == 8)
    tensors["weights"][skipped] = tensors["x"][5] = torch.nan
    found = check(tensors)
    for part in (found["weights"][skipped], found["x"][5], found["gate_up"][3], found["down"][3]):
        assert not part.any()


def test_no_drift():
    tensors = arguments(700)
    first = gradients(tile.moe, tensors)
    for _ in range(5):
        assert all(torch.equal(first[name], g) for name, g in gradients(tile.moe, tensors).items())


def test_saves_only_the_routing_and_the_pre_activation():
    x, *rest = operands = layer_operands(70)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        tile.moe(*operands)
        assert not saved
        tile.moe(x.requires_grad_(), *rest)
    new = [t for t in saved if t.is_floating_point() and not any(t is o for o in operands)]
    assert [tuple(t.shape) for t in new] == [(140, 384)]


def test_checkpointing():
    def checkpointed(**tensors):
        return torch.utils.checkpoint.checkpoint(tile.moe, use_reentrant=False, **tensors)

    check(arguments(70), function=checkpointed)


def test_torch_compile():
    check(arguments(70), function=torch.compile(tile.moe, fullgraph=True))


def test_autocast():
    def mixed(**tensors):
        with torch.autocast("cuda", torch.bfloat16):
            out = tile.moe(**tensors)
        assert out.dtype == torch.bfloat16
        return out

    tensors = arguments(70)
    found = gradients(mixed, {**tensors, "down": tensors["down"].float()})["down"]
    assert found.dtype == torch.float32
    assert torch.equal(found.bfloat16(), gradients(tile.moe, tensors)["down"])


@pytest.mark.parametrize(
    ("function", "exact"), [(tile.silu, torch.nn.functional.silu), (tile.silu_and_mul, activate)]
)
@pytest.mark.parametrize("shape", [(3, 5, 144), (7, 14)], ids=str)
def test_silu(function, exact, shape):
    tensors = {"x": randn(*shape) * 4}
    expected = gradients(lambda x: exact(x), tensors, exact=True)
    assert_near(gradients(function, tensors)["x"], expected["x"])


def test_experts_sharded_over_two_ranks():
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [sys.executable, *launch, EXAMPLES / "expert_parallel.py", "--backend=gloo"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout.count("matches one rank")) == (0, 2), result.stderr
