"""The box measure's constants and fitted curves, which the CPU's and the GPU's kernels share."""

import math

from blicket.engine.measures import Box

POINT, TEMPERATURE = Box.OBJECT_HALF_WIDTH, Box.TEMPERATURE
SLOPE = 0.5 / TEMPERATURE
WHOLE = math.log(math.log1p(math.exp(POINT / TEMPERATURE)))

# A point that lies t outside a side loses a logarithm of a softplus, which does not vectorise. In single precision
# fits take its place, within 2e-6 of the loss and 1e-5 of the slope: polynomials up to NEAR, which FALCON's limits on
# objects and boxes never pass, and ratios of them beyond.
NEAR, FAR = 0.75, 1e4
NEAR_LOSS = (1.8031677, 0.499065622, -0.0774335085, -0.0979317567, 0.0468747872)
NEAR_SLOPE = (1.8031773, 0.997205214, -0.219407577, -0.45109512, 0.341941836, -0.0664843083)
FAR_LOSS = (
    (0.696838111, 0.30389738, 0.234516488, 0.0679632598, 0.0257029603),
    (1.0, 1.15291253, 1.04383137, 0.610994862, 0.187030863, 0.0700705334),
)
FAR_SLOPE = (
    (1.8031595, 2.45151303, 2.26641538, 1.56368503, 0.322775448, 0.336755661),
    (1.0, 0.805614, 0.946353261, 0.621665675, 0.129244552, 0.134701258),
)
