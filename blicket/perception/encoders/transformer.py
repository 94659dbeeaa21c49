"""A frozen transformer's layers, which are nearly all of an encoder's time.

On a CPU they run in 8 bits on ONNX Runtime, at twice the speed of single precision. Each token has a scale of its own,
since a few hold numbers a thousand times the others', and so a picture's features do not depend on its batch.
A picture's embedding then has a cosine of about 0.997 with the one that a GPU computes in single precision.

ONNX Runtime's own quantiser has one scale for a whole tensor, which leaves a cosine of only 0.6 to 0.9.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, linear, scaled_dot_product_attention

HEAD_WIDTH, EPSILON = 64, 1e-6  # in SigLIP and DINOv2 of every size
WEIGHT_LEVELS = 63  # 7 bits, since a CPU without VNNI adds pairs of products in 16 bits
MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's fused operators

Affine = tuple[Tensor, Tensor]
"""A weight and a bias."""
Transformer = Callable[[Tensor], Tensor]
"""Of tokens [sequences, length, width]."""


class Layer(NamedTuple):
    attention_norm: Affine
    query_key_value: Affine
    attention_out: Affine
    mlp_norm: Affine
    mlp_in: Affine
    mlp_out: Affine


def joined(parts: Iterable[Affine]) -> Affine:
    weights, biases = zip(*parts, strict=True)
    return torch.cat(weights), torch.cat(biases)


def normed(tokens: Tensor, norm: Affine) -> Tensor:
    return layer_norm(tokens, tokens.shape[-1:], *norm, eps=EPSILON)


def fastest(layers: Iterable[Layer], approximate: str, device: torch.device) -> Transformer:
    """`approximate` is as in torch's GELU."""
    return _Quantised(layers, approximate) if device.type == "cpu" else exact([*layers], approximate)


def exact(layers: Sequence[Layer], approximate: str) -> Transformer:
    def run(tokens: Tensor) -> Tensor:
        for layer in layers:
            parts = linear(normed(tokens, layer.attention_norm), *layer.query_key_value)
            attended = scaled_dot_product_attention(*parts.unflatten(-1, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4))
            tokens = tokens + linear(attended.transpose(1, 2).flatten(2), *layer.attention_out)
            hidden = gelu(linear(normed(tokens, layer.mlp_norm), *layer.mlp_in), approximate=approximate)
            tokens = tokens + linear(hidden, *layer.mlp_out)
        return tokens

    return run


class _Quantised:
    def __init__(self, layers: Iterable[Layer], approximate: str) -> None:
        graph, tokens = _Graph(), "tokens"
        for layer in layers:
            width = len(layer.attention_norm[0])
            parts = graph.linear(graph.normed(tokens, layer.attention_norm), layer.query_key_value)
            attended = graph.attended(parts, width // HEAD_WIDTH)
            tokens = graph.add("Add", tokens, graph.linear(attended, layer.attention_out))
            hidden = graph.linear(graph.normed(tokens, layer.mlp_norm), layer.mlp_in)
            hidden = graph.add("FastGelu" if approximate == "tanh" else "Gelu", hidden, domain=MICROSOFT)
            tokens = graph.add("Add", tokens, graph.linear(hidden, layer.mlp_out))
        self._session = graph.session("tokens", tokens)

    def __call__(self, tokens: Tensor) -> Tensor:
        return torch.from_numpy(self._session.run(None, {"tokens": tokens.contiguous().numpy()})[0])


class _Graph:
    """An ONNX graph under construction. Its values go by their names."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: str | np.ndarray | np.generic | Tensor, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, names, [output := f"value {len(self._nodes)}"], **attributes))
        return output

    def normed(self, tokens: str, norm: Affine) -> str:
        return self.add("LayerNormalization", tokens, *norm, epsilon=EPSILON)

    def attended(self, parts: str, heads: int) -> str:
        names = [f"{parts} {part}" for part in ("query", "key", "value")]
        self._nodes.append(helper.make_node("Split", [parts], names, axis=-1))
        return self.add("MultiHeadAttention", *names, num_heads=heads, domain=MICROSOFT)

    def linear(self, tokens: str, affine: Affine) -> str:
        weight, bias = affine
        steps = weight.abs().amax(1).clamp(min=1e-12) / WEIGHT_LEVELS
        whole = (weight / steps[:, None]).round_().to(torch.int8).T
        highest, lowest = (self.add(end, tokens, axes=[-1]) for end in ("ReduceMax", "ReduceMin"))
        scales = self.add("Max", highest, self.add("Neg", lowest), np.float32(1e-12))
        step, zero = np.float32(1 / 127), np.uint8(128)
        levels = self.add("QuantizeLinear", self.add("Mul", tokens, self.add("Reciprocal", scales)), step, zero)
        product = self.add("MatMulIntegerToFloat", levels, whole, step, steps, zero, domain=MICROSOFT)
        return self.add("Add", self.add("Mul", product, scales), bias)

    def session(self, source: str, result: str) -> onnxruntime.InferenceSession:
        first, last = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 3) for name in (source, result))
        graph = helper.make_graph(self._nodes, "transformer", [first], [last], self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(MICROSOFT, 1)]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # torch's threads run between calls
        model = helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def _constant(self, value: np.ndarray | np.generic | Tensor) -> str:
        array = value.contiguous().numpy() if isinstance(value, Tensor) else np.asarray(value)
        self._constants.append(numpy_helper.from_array(array, name := f"constant {len(self._constants)}"))
        return name
