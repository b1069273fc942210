"""A model's first product in the types, layouts and forms that the other suites leave out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import torch
from workloads import Model, expert_weights, randn, route

# PyTorch's ragged K and N need groups of whole 16-byte vectors.
GROUP_STEP = 8
# An H100's f32 arithmetic, as a part of its matrix units' rate.
F32_RATE = 1 / 16


@dataclass
class Form:
    """The arguments of `grouped_mm`, and `offs` again for the host."""

    name: str
    a: torch.Tensor
    b: torch.Tensor
    offs: torch.Tensor | None

    def __post_init__(self) -> None:
        ends = [] if self.offs is None else self.offs.tolist()
        self.ranges = [slice(*pair) for pair in pairwise([0, *ends])]
        self.relative_rate = F32_RATE if self.a.dtype == torch.float32 else 1

    def operands(self, a: torch.Tensor, b: torch.Tensor) -> list[tuple[torch.Tensor, torch.Tensor]]:
        if self.offs is None:
            return list(zip(a, b, strict=True))
        if a.ndim == b.ndim:
            return [(a[:, own], b[own]) for own in self.ranges]
        if a.ndim == 3:
            return [(a[group], b[:, own]) for group, own in enumerate(self.ranges)]
        return [(a[own], b[group]) for group, own in enumerate(self.ranges)]

    def multiply(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        products = [x @ y for x, y in self.operands(a, b)]
        return torch.stack(products) if a.ndim == b.ndim else torch.cat(products, a.ndim - 2)

    def reference(self) -> torch.Tensor:
        return self.multiply(self.a.float(), self.b.float())

    def work(self) -> tuple[int, int]:
        shapes = [(*x.shape, y.shape[1]) for x, y in self.operands(self.a, self.b)]
        elements = sum((m * k + k * n) * bool(m and n) + m * n for m, k, n in shapes)
        return sum(2 * m * k * n for m, k, n in shapes), elements * self.a.element_size()


def cases(models: dict[str, Model], token_counts: tuple[int, ...]) -> Iterator[Form]:
    for name, model in models.items():
        w = expert_weights(model)[0].mT
        groups, depth, columns = w.shape
        for tokens in token_counts:
            sizes = route(model, tokens)[0].flatten().bincount(minlength=groups)
            offs = ((sizes + GROUP_STEP - 1) // GROUP_STEP * GROUP_STEP).cumsum(0).int()
            rows = int(offs[-1])
            x = randn(rows, depth)
            forms = {
                "f16": (x.half(), w.half(), offs),
                "f32": (x.float(), w.float(), offs),
                "row-major-b": (x, w.contiguous(), offs),
                "unaligned-a": (randn(x.numel() + 1)[1:].view_as(x), w, offs),
                "ragged-k": (x.mT, randn(rows, columns), offs),
                "ragged-n": (w.mT, x.mT, offs),
                "batched": (randn(groups, max(1, rows // groups), depth), w, None),
            }
            for form, arguments in forms.items():
                yield Form(f"{name}/{tokens}/{form}", *arguments)
