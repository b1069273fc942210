"""A fused Triton layer: route, gather + GEMM + SwiGLU, GEMM + scatter, sum. Tuned per case."""

from functools import partial

import torch
import triton
import triton.language as tl

# (block_m, block_n, block_k, warps, stages)
FEW_ROWS = [(16, 32, 256, 4, 4), (16, 64, 128, 4, 5), (16, 128, 128, 4, 4), (64, 128, 64, 4, 4)]
MANY_ROWS = [
    (64, 128, 64, 4, 4),
    (64, 256, 64, 8, 4),
    (128, 128, 64, 8, 4),
    (128, 256, 64, 8, 3),
    (128, 256, 64, 8, 4),
]


@triton.jit(do_not_specialize=["n"])
def sort_by_expert(ids, order, offs, n, BLOCK: tl.constexpr):
    expert, cursor = tl.program_id(0), 0
    for start in range(0, n, BLOCK):
        i = start + tl.arange(0, BLOCK)
        cursor += tl.sum((tl.load(ids + i, i < n, other=1 << 30) < expert).to(tl.int32))
    for start in range(0, n, BLOCK):
        i = start + tl.arange(0, BLOCK)
        mine = tl.load(ids + i, i < n, other=-1) == expert
        rank = tl.cumsum(mine.to(tl.int32))
        tl.store(order + cursor + rank - 1, i, mine)
        cursor += tl.max(rank)
    tl.store(offs + expert, cursor)


@triton.jit(do_not_specialize=["groups", "top_k"])
def gemm(
    x,
    w,
    out,
    offs,
    order,
    weights,
    groups,
    top_k,
    n,
    k,
    stride_g,
    stride_k,
    stride_n,
    MODE: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
):
    width: tl.constexpr = BN // 2 if MODE == "up" else BN
    tiles_n = tl.cdiv(n, width)
    g = tl.arange(0, 512)
    ends = tl.load(offs + g, g < groups, other=0)
    starts = tl.load(offs + g - 1, (g > 0) & (g < groups), other=0)
    tiles = tl.cdiv(ends - starts, BM) * tiles_n
    done = tl.cumsum(tiles) <= tl.program_id(0)
    group = tl.sum(done.to(tl.int32))
    if group >= groups:
        return
    local = tl.program_id(0) - tl.sum(tl.where(done, tiles, 0))
    first, end = tl.load(offs + group - 1, group > 0, other=0), tl.load(offs + group)
    band = local // (8 * tiles_n)
    height = tl.minimum(tl.cdiv(end - first, BM) - band * 8, 8)
    local -= band * 8 * tiles_n
    rows = first + (band * 8 + local % height) * BM + tl.arange(0, BM)
    live = rows < end
    rows = tl.minimum(rows, end - 1)
    columns = local // height * width + tl.arange(0, width)
    source = tl.load(order + rows) // top_k if MODE == "up" else rows
    depth = tl.arange(0, BK)
    a_at = x + source.to(tl.int64)[:, None] * k + depth[None, :]
    b_at = (
        w
        + group.to(tl.int64) * stride_g
        + depth[:, None] * stride_k
        + (columns % n)[None, :] * stride_n
    )
    acc, up = tl.zeros((BM, width), tl.float32), tl.zeros((BM, width), tl.float32)
    for left in range(k, 0, -BK):
        a = tl.load(a_at, depth[None, :] < left, other=0)
        acc = tl.dot(a, tl.load(b_at, depth[:, None] < left, other=0), acc)
        if MODE == "up":
            up = tl.dot(a, tl.load(b_at + n * stride_n, depth[:, None] < left, other=0), up)
        a_at += BK
        b_at += BK * stride_k
    if MODE == "up":
        acc = acc * tl.sigmoid(acc) * up
    if MODE == "down":
        rows = tl.load(order + rows)
        acc *= tl.load(weights + rows)[:, None]
    at = out + rows.to(tl.int64)[:, None] * n + columns[None, :]
    tl.store(at, acc.to(out.dtype.element_ty), live[:, None] & (columns < n)[None, :])


@triton.jit
def sum_slots(y, out, n, TOP_K: tl.constexpr, BLOCK: tl.constexpr):
    token, i = tl.program_id(0).to(tl.int64), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for slot in tl.static_range(TOP_K):
        total += tl.load(y + (token * TOP_K + slot) * n + i, i < n).to(tl.float32)
    tl.store(out + token * n + i, total.to(out.dtype.element_ty), i < n)


@triton.jit
def silu_kernel(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, i < n).to(tl.float32)
    tl.store(out + i, (v * tl.sigmoid(v)).to(out.dtype.element_ty), i < n)


def launch(mode, x, w, offs, config, order=None, weights=None, top_k=1):
    block_m, block_n, block_k, warps, stages = config
    rows, (groups, k, n) = len(x) * top_k, w.shape
    out = x.new_empty(rows, n // 2 if mode == "up" else n)
    tiles = min(rows, triton.cdiv(rows, block_m) + groups - 1) * triton.cdiv(n, block_n)
    gemm[(tiles,)](
        x,
        w,
        out,
        offs,
        order,
        weights,
        groups,
        top_k,
        out.shape[1],
        k,
        *w.stride(),
        mode,
        block_m,
        block_n,
        block_k,
        num_warps=warps,
        num_stages=stages,
    )
    return out


def configs(rows, groups):
    return FEW_ROWS if rows <= 24 * groups else MANY_ROWS


def grouped(case):
    for config in configs(len(case.x), len(case.w)):
        yield partial(launch, "plain", case.x, case.w, case.offs, config)


def layer(case):
    (tokens, top_k), (experts, hidden, _) = case.ids.shape, case.down.shape

    def run(config):
        order, offs = case.ids.new_empty(tokens * top_k), case.ids.new_empty(experts)
        sort_by_expert[(experts,)](
            case.ids, order, offs, len(order), 512 if len(order) <= 512 else 4096, num_warps=8
        )
        h = launch("up", case.x, case.gate_up.mT, offs, config, order, top_k=top_k)
        y = launch("down", h, case.down.mT, offs, config, order, case.weights)
        out = torch.empty_like(case.x)
        sum_slots[(tokens, triton.cdiv(hidden, 1024))](y, out, hidden, top_k, 1024)
        return out

    for config in configs(tokens * top_k, experts):
        yield partial(run, config)


def silu(case):
    def run(block):
        out = torch.empty_like(case.x)
        silu_kernel[(triton.cdiv(out.numel(), block),)](case.x, out, out.numel(), block)
        return out

    for block in (1024, 4096):
        yield partial(run, block)
