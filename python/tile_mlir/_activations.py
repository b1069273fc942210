"""An expert's activation, as `gate(g) * up(u)`, and the slopes of both factors."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ._ir import Scalar


class Curve(NamedTuple):
    value: Callable[[Scalar], Scalar]
    slope: Callable[[Scalar], Scalar | float]


class Activation(NamedTuple):
    gate: Curve
    up: Curve = Curve(lambda x: x, lambda x: 1.0)

    def value(self, g: Scalar, u: Scalar | None = None) -> Scalar:
        """Without a gate, `g` is the only input."""
        return self.gate.value(g) * self.up.value(u) if u else self.gate.value(g)

    def gradient(self, index: int, outer: Scalar, g: Scalar, u: Scalar | None = None) -> Scalar:
        """`outer` times the slope along input number `index`."""
        if not u:
            return outer * self.gate.slope(g)
        if index == 0:
            return outer * self.up.value(u) * self.gate.slope(g)
        return outer * self.gate.value(g) * self.up.slope(u)


def _sigmoid(x: Scalar) -> Scalar:
    # These are the steps of `tile.silu`, so a kernel that needs both takes them once.
    return (1 + (x * -math.log2(math.e)).apply("math.exp2")).reciprocal()


def _swish(inner: Curve) -> Curve:
    """`x * sigmoid(inner(x))`."""

    def slope(x: Scalar) -> Scalar:
        sigmoid = _sigmoid(inner.value(x))
        return sigmoid * (1 + x * (1 - sigmoid) * inner.slope(x))

    return Curve(lambda x: x * _sigmoid(inner.value(x)), slope)


def _line(slope: float) -> Curve:
    return Curve(lambda x: x * slope, lambda x: slope)


def _normal_cdf(x: Scalar) -> Scalar:
    return 0.5 * (1 + (x * math.sqrt(0.5)).apply("math.erf"))


def _normal_pdf(x: Scalar) -> Scalar:
    return (-0.5 * x * x).apply("math.exp") * (1 / math.sqrt(math.tau))


def _relu(x: Scalar) -> Scalar:
    return x.apply("arith.maximumf", 0)


def clamped_swiglu(alpha: float, limit: float) -> Activation:
    """That of gpt-oss."""
    swish = _swish(_line(alpha))
    gate = Curve(
        lambda x: swish.value(x.apply("arith.minimumf", limit)),
        lambda x: x.at_most(limit, swish.slope(x), 0),
    )
    up = Curve(
        lambda x: x.apply("arith.minimumf", limit).apply("arith.maximumf", -limit) + 1,
        lambda x: x.apply("math.absf").at_most(limit, 1, 0),
    )
    return Activation(gate, up)


# (1 + tanh(y)) / 2 is sigmoid(2 y).
_TANH_SCALE = 2 * math.sqrt(2 / math.pi)
_TANH_CUBIC = Curve(
    lambda x: _TANH_SCALE * x * (1 + 0.044715 * x * x),
    lambda x: _TANH_SCALE * (1 + 3 * 0.044715 * x * x),
)

ACTIVATIONS = {
    "silu": Activation(Curve(lambda x: x.apply("tile.silu"), _swish(_line(1)).slope)),
    "gelu": Activation(
        Curve(lambda x: x * _normal_cdf(x), lambda x: _normal_cdf(x) + x * _normal_pdf(x))
    ),
    "gelu_tanh": Activation(_swish(_TANH_CUBIC)),
    "relu": Activation(Curve(_relu, lambda x: x.at_most(0, 0, 1))),
    "relu2": Activation(Curve(lambda x: _relu(x) * _relu(x), lambda x: 2 * _relu(x))),
}
