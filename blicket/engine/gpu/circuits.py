"""Evaluating an arithmetic circuit: an instance takes one scene through the layers, with a lane for each node."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from blicket.engine.circuits import Circuit
from blicket.engine.gpu.plan import send
from blicket.engine.instructions import VERSION

FEW_LANES, MANY_LANES = 128, 1024


class Passes:
    """Both take slots [scenes, slots], as the torch back end's do."""

    def __init__(self, circuit: Circuit, device: torch.device) -> None:
        self.slots, self._first_node = circuit.slots, circuit.first_node
        self.inputs, *self._tables, self.outputs = send(circuit.wiring, device)
        self._layers = len(circuit.wiring.layers) - 1
        self._lanes = MANY_LANES if circuit.slots > MANY_LANES * max(self._layers, 1) else FEW_LANES

    def forward(self, slots: Tensor) -> None:
        self._launch(slots, slots, back=False)

    def backward(self, slots: Tensor, adjoints: Tensor) -> None:
        self._launch(slots, adjoints, back=True)

    def _launch(self, slots: Tensor, adjoints: Tensor, back: bool) -> None:
        sizes = self.slots, self._first_node, self._layers
        with torch.cuda.device_of(slots):
            evaluate[(len(slots),)](
                *self._tables, slots, adjoints, *sizes, self._lanes, back, VERSION, num_warps=self._lanes // 32
            )


@triton.jit(do_not_specialize=["width", "first_node", "depth"])
def evaluate(
    starts: tl.tensor,
    lefts: tl.tensor,
    rights: tl.tensor,
    counts: tl.tensor,
    layers: tl.tensor,
    slots: tl.tensor,
    adjoints: tl.tensor,
    width: tl.int32,
    first_node: tl.int32,
    depth: tl.int32,
    lanes: tl.constexpr,
    back: tl.constexpr,
    version: tl.constexpr,
) -> None:
    slots += tl.program_id(0).to(tl.int64) * width
    adjoints += tl.program_id(0).to(tl.int64) * width
    for taken in range(depth):
        layer = depth - 1 - taken if back else taken
        end = tl.load(layers + layer + 1)
        for first in range(tl.load(layers + layer), end, lanes):
            node = first + tl.arange(0, lanes)
            live = node < end
            own = tl.load(adjoints + first_node + node, live, 0.0) if back else tl.full((lanes,), 0, tl.float64)
            wanted = own != 0 if back else live
            run = tl.load(starts + node, wanted, 0)
            runs = tl.load(starts + node + 1, wanted, 0) - run
            for k in range(tl.max(runs, 0)):
                count = tl.load(counts + run + k, k < runs, 0).to(tl.int32)
                left, right = tl.load(lefts + run + k, k < runs, 0), tl.load(rights + run + k, k < runs, 0)
                for t in range(tl.max(count, 0)):
                    a, b = tl.load(slots + left + t, t < count, 0.0), tl.load(slots + right - t, t < count, 0.0)
                    if back:
                        tl.atomic_add(adjoints + left + t, own * b, t < count, sem="relaxed")
                        tl.atomic_add(adjoints + right - t, own * a, t < count, sem="relaxed")
                    else:
                        own += a * b
            if not back:
                tl.store(slots + first_node + node, own, live)
        tl.debug_barrier()  # the next layer's lanes read what other threads wrote
