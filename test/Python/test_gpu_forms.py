"""The four forms of grouped_mm and their gradients, against f64."""

import itertools

import pytest
from gpu_common import assert_near, randn, tile, torch

pytestmark = pytest.mark.usefixtures("gpu")
FORMS = ["ragged_m", "ragged_k", "ragged_n", "batch"]
# Of each group, in the dimension that `offs` divides.
SIZES = [8, 0, 77, 131]


def make_operands(form, k, n, dtype=torch.bfloat16, spare=5):
    torch.manual_seed(0)
    groups, ragged = len(SIZES), sum(SIZES) + spare
    shapes = {
        "ragged_m": [(ragged, k), (groups, k, n)],
        "ragged_k": [(k, ragged), (ragged, n)],
        "ragged_n": [(groups, n, k), (k, ragged)],
        "batch": [(groups, 70, k), (groups, k, n)],
    }[form]
    offs = None if form == "batch" else torch.tensor(SIZES, device="cuda").cumsum(0).int()
    return *(randn(*shape, dtype=dtype) for shape in shapes), offs


def reference(a, b, offs, bias=None):
    biases = [0] * len(SIZES) if bias is None else bias
    if offs is None:
        return torch.stack([x @ y + c for x, y, c in zip(a, b, biases, strict=True)])
    ends = offs.tolist()
    groups = list(enumerate(itertools.starmap(slice, itertools.pairwise([0, *ends]))))
    if a.ndim == b.ndim:
        return torch.stack([a[:, span] @ b[span] + biases[g] for g, span in groups])
    if a.ndim == 3:
        return reference(b.mT, a.mT, offs, bias).mT
    rows = torch.cat([a[span] @ b[g] + biases[g] for g, span in groups])
    return torch.nn.functional.pad(rows, (0, 0, 0, len(a) - ends[-1]))


def check(a, b, offs, bias=None, out_dtype=None, function=tile.grouped_mm):
    leaves = [t.requires_grad_() for t in (a, b, bias) if t is not None]
    exact = [t.detach().double().requires_grad_() for t in leaves]
    found = function(a, b, offs=offs, bias=bias, out_dtype=out_dtype)
    expected = reference(*exact[:2], offs, *exact[2:])
    assert found.is_contiguous() and found.dtype == (out_dtype or a.dtype)
    assert_near(found, expected.detach())
    grad = torch.randn_like(found, dtype=a.dtype)
    gradients = torch.autograd.grad(found, leaves, grad.to(found.dtype))
    truths = torch.autograd.grad(expected, exact, grad.double())
    for gradient, truth in zip(gradients, truths, strict=True):
        assert_near(gradient, truth)
        assert not gradient[truth == 0].any()


def column_major(tensor):
    return tensor.mT.contiguous().mT


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layouts", ["rr", "rc", "cr", "cc"])
def test_layouts(form, layouts):
    *pair, offs = make_operands(form, 136, 192, spare=8)
    check(*(column_major(t) if c == "c" else t for t, c in zip(pair, layouts, strict=True)), offs)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_odd_sizes_and_strides(form, dtype):
    a, b, offs = make_operands(form, 37, 21, dtype)
    check(a.repeat_interleave(2, -1)[..., ::2], torch.cat([b, b], -1)[..., : b.shape[-1]], offs)


@pytest.mark.parametrize("form", FORMS)
def test_bias_and_f32_output(form):
    check(*make_operands(form, 64, 72), randn(len(SIZES), 72), torch.float32)


@pytest.mark.parametrize("form", FORMS)
def test_torch_compile(form):
    compiled = torch.compile(tile.grouped_mm, fullgraph=True, backend="aot_eager")
    check(*make_operands(form, 64, 72), randn(len(SIZES), 72), function=compiled)


def test_nan_stays_in_its_groups_gradient():
    a, b, offs = make_operands("ragged_m", 136, 192)
    a[8:85] = a[216:] = torch.nan
    out = tile.grouped_mm(a, b.requires_grad_(), offs=offs)
    (gradient,) = torch.autograd.grad(out, b, out.detach())
    assert gradient.isnan().flatten(1).any(1).tolist() == [False, False, True, False]


def test_gradient_of_a_sum():
    """Its gradient has strides of zero."""
    a, b, offs = make_operands("ragged_m", 64, 72)
    exact = b.double().requires_grad_()
    tile.grouped_mm(a, b.requires_grad_(), offs=offs).sum().backward()
    reference(a.double(), exact, offs).sum().backward()
    assert_near(b.grad, exact.grad)
