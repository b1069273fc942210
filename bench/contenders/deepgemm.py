"""DeepGEMM, where it is installed. Its input is padded to 128 rows a group outside the timing."""

import deep_gemm
import torch


def padded_run(case, product, operands):
    sizes = torch.tensor(case.sizes(), device="cuda")
    padded = (sizes + 127) // 128 * 128
    group = torch.arange(len(sizes), device="cuda").repeat_interleave(sizes)
    rows = (
        torch.arange(len(case.x), device="cuda")
        + (padded.cumsum(0) - padded - case.offs + sizes)[group]
    )
    layout = case.offs.new_full((int(padded.sum()),), -1).index_copy_(0, rows, group.int())
    out = torch.empty(len(layout), case.w.shape[2], device="cuda", dtype=torch.bfloat16)
    x, w = operands(
        lambda t: (
            t.new_zeros(len(layout), t.shape[1]).float().index_copy_(0, rows, t.float()).to(t.dtype)
        )
    )

    def run():
        product(x, w, out, layout)
        return out

    run.unpack = lambda result: result[rows]
    return run


def grouped(case):
    yield padded_run(
        case, deep_gemm.m_grouped_bf16_gemm_nt_contiguous, lambda pad: (pad(case.x), case.w.mT)
    )


def fp8(case):
    def operands(pad):
        x_scale = deep_gemm.get_mn_major_tma_aligned_tensor(pad(case.x_scale))
        return (pad(case.x), x_scale), (case.w.mT, case.w_scale.mT.contiguous())

    yield padded_run(case, deep_gemm.m_grouped_fp8_gemm_nt_contiguous, operands)
