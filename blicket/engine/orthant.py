"""The probability that two correlated standard normals exceed a >= 0 and b >= 0, as a logarithm.

Its derivative in the correlation is the bivariate density. With p = (a + b) / 2, m = |a - b| / 2 and
t^2 = (1 + rho) / (1 - rho), integrating that from rho = -1, where the probability is 0, gives

    exp(-max(a, b)^2 / 2) / pi  *  the integral from 0 to t of  exp(-(p / s - m s)^2 / 2) / (1 + s^2) ds.

Every term is positive, so nothing cancels in the tails. The integral is taken over log s, on the stretch where the
integrand is within exp(-DROP) of its peak, in two Gauss-Legendre panels that meet near s = 1. The error is below 1e-7.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.special import erfcx, log_ndtr

DROP = 18.0
REACH = math.sqrt(2 * DROP)
MAX_CORRELATION = 1 - 1e-13
TINY = 1e-15
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
MAX_LOG_SLOPE = 50.0  # far enough out, the rounding of huge logarithms would overflow their difference's exp

_nodes, _weights = np.polynomial.legendre.leggauss(24)
# For panels of lengths `first` and `second`, the nodes are first * NODES[0] + second * NODES[1]. Likewise the weights.
NODES = np.block([[(_nodes + 1) / 2, np.ones(24)], [np.zeros(24), (_nodes + 1) / 2]])
WEIGHTS = np.kron(np.eye(2), _weights / 2)


def log_tail(a: Tensor) -> Tensor:
    """That one exceeds a >= 0. Unlike log_ndtr's, its gradient stays finite far out."""
    return (erfcx(a / math.sqrt(2)) / 2).log() - a * a / 2


def log_orthant(a: Tensor, b: Tensor, rho: Tensor) -> Tensor:
    """In double precision. The gradient is in closed form, so the quadrature keeps nothing for it."""
    a, b, rho = torch.broadcast_tensors(a, b, rho.clamp(-MAX_CORRELATION, MAX_CORRELATION))
    with torch.no_grad():
        value = _integrate(a, b, rho)
    if not (torch.is_grad_enabled() and any(x.requires_grad for x in (a, b, rho))):
        return value
    with torch.no_grad():
        spread = ((1 - rho) * (1 + rho)).sqrt()
        b_given_a, a_given_b = (b - rho * a) / spread, (a - rho * b) / spread
        logs = (
            log_ndtr(-b_given_a) - a * a / 2,
            log_ndtr(-a_given_b) - b * b / 2,
            -(a * a + b_given_a**2) / 2 - spread.log() - LOG_ROOT_TWO_PI,
        )
        by_a, by_b, by_rho = ((log - LOG_ROOT_TWO_PI - value).clamp(max=MAX_LOG_SLOPE).exp() for log in logs)
    return value - by_a * (a - a.detach()) - by_b * (b - b.detach()) + by_rho * (rho - rho.detach())


def _integrate(a: Tensor, b: Tensor, rho: Tensor) -> Tensor:
    p, m = (a + b) / 2 + TINY, (a - b).abs() / 2 + TINY**2
    top = torch.minimum(((1 + rho) / (1 - rho)).sqrt(), (REACH + (REACH**2 + 4 * p * m).sqrt()) / (2 * m))
    falling, rising = p / top, m * top
    peak, lead = (falling - rising).relu(), (rising - falling).relu()
    # How far below log(top) the integrand has dropped: the root of a quadratic, written so that nothing cancels.
    gap = 2 * DROP / ((peak**2 + 2 * DROP).sqrt() + peak) + lead
    linear = falling + rising - gap
    root = 2 * gap / (linear + (linear**2 + 4 * falling * gap).sqrt()).clamp(min=TINY**2)
    length = torch.minimum(root.log1p(), top.log().relu() + DROP)
    first = top.log().clamp(length / 4, 3 * length / 4)
    panels = torch.stack([first, length - first], -1)

    falling, rising, peak, lead, top = (x[..., None] for x in (falling, rising, peak, lead, top))
    stretch = (panels @ panels.new_tensor(NODES)).expm1()
    excess, s = stretch * (falling + rising / (1 + stretch)) - lead, top / (1 + stretch)
    terms = (panels @ panels.new_tensor(WEIGHTS)) * (-excess * (excess / 2 + peak)).exp() * s / (1 + s * s)
    return (terms.sum(-1) / math.pi).log() - (torch.maximum(a, b) ** 2 + peak[..., 0] ** 2) / 2
