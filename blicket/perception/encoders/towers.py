"""SigLIP 2's two towers and DINOv2, run straight from their weights. Only what is used of a file is read."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from PIL import Image
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import gelu, interpolate, linear, normalize

from blicket.common.once import once
from blicket.perception import pretrained
from blicket.perception.encoders.transformer import HEAD_WIDTH, Affine, Layer, exact, fastest, joined, normed

SIDE, PATCH = 224, 16  # SigLIP's, in pixels
TEXT_LENGTH = 64  # tokens. SigLIP was trained on texts padded to this, and reads the last token.
DINO_PATCH = 14


class Weights:
    def __init__(self, checkpoint: str, prefix: str, device: torch.device) -> None:
        self.file = safe_open(pretrained.fetch(checkpoint) / "model.safetensors", "pt")
        self._prefix, self._device = prefix, device

    def __getitem__(self, name: str) -> Tensor:
        tensor: Tensor = self.file.get_tensor(self._prefix + name)
        return tensor.to(self._device)

    def affine(self, name: str) -> Affine:
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def numbered(self, name: str) -> list[str]:
        """The names of a list's members."""
        start = f"{self._prefix}{name}."
        numbers = {int(key.removeprefix(start).split(".")[0]) for key in self.file.keys() if key.startswith(start)}  # noqa: SIM118
        return [f"{name}.{number}" for number in sorted(numbers)]


def _siglip_layers(weights: Weights) -> Iterator[Layer]:
    for layer in weights.numbered("encoder.layers"):
        parts = "layer_norm1", "self_attn.out_proj", "layer_norm2", "mlp.fc1", "mlp.fc2"
        norm, *others = (weights.affine(f"{layer}.{part}") for part in parts)
        yield Layer(norm, joined(weights.affine(f"{layer}.self_attn.{part}_proj") for part in "qkv"), *others)


def _dinov2_layers(weights: Weights) -> Iterator[Layer]:
    for layer in weights.numbered("encoder.layer"):

        def affine(name: str, scale: str = "", layer: str = layer) -> Affine:
            weight, bias = weights.affine(f"{layer}.{name}")
            if not scale:
                return weight, bias
            gains = weights[f"{layer}.{scale}.lambda1"]
            return weight * gains[:, None], bias * gains

        attention = joined(affine(f"attention.attention.{part}") for part in ("query", "key", "value"))
        attended = affine("attention.output.dense", "layer_scale1")
        mlp = affine("mlp.fc1"), affine("mlp.fc2", "layer_scale2")
        yield Layer(affine("norm1"), attention, attended, affine("norm2"), *mlp)


def _embedded(pixels: Tensor, projection: Affine) -> Tensor:
    """[pictures, 3, height, width] to [pictures, patches, width]."""
    weight, bias = projection
    side = weight.shape[-1]
    patches = pixels.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 1, 4, 5)
    return linear(patches.flatten(3).flatten(1, 2), weight.flatten(1), bias)


class PictureTower:
    """SigLIP's. Its last step is an attention over the patches, which a mask can confine to a region."""

    def __init__(self, checkpoint: str, device: torch.device) -> None:
        weights, self._device = Weights(checkpoint, "vision_model.", device), device
        self._layers = fastest(_siglip_layers(weights), "tanh", device)
        self._projection = weights.affine("embeddings.patch_embedding")
        self._positions = weights["embeddings.position_embedding.weight"]
        self.width = self._positions.shape[-1]
        parts = "post_layernorm", "head.attention.out_proj", "head.layernorm", "head.mlp.fc1", "head.mlp.fc2"
        self._norm, self._attended, self._head_norm, self._mlp_in, self._mlp_out = map(weights.affine, parts)
        matrices, biases = (weights[f"head.attention.in_proj_{part}"].chunk(3) for part in ("weight", "bias"))
        # There is one query, so the keys need not be computed: each head's logit is linear in the token.
        query = linear(weights["head.probe"].flatten(), matrices[0], biases[0]) / HEAD_WIDTH**0.5
        self._keys = (query[:, None] * matrices[1]).unflatten(0, (-1, HEAD_WIDTH)).sum(1)
        self._values = matrices[2].unflatten(0, (-1, HEAD_WIDTH)), biases[2]

    def tokens(self, image: Image.Image) -> Tensor:
        """[patches, width], row by row, of the picture stretched to a square."""
        pixels = torch.from_numpy(np.array(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR))).to(self._device)
        patches = _embedded(pixels.permute(2, 0, 1)[None] / 127.5 - 1, self._projection)
        return normed(self._layers(patches + self._positions)[0], self._norm)

    def pooled(self, tokens: Tensor, masks: Tensor) -> Tensor:
        """The unit vectors [regions, width] of the regions that cover these shares [regions, patches] of each patch."""
        attention = (self._keys @ tokens.T + masks.to(tokens).clamp(min=1e-20).log()[:, None]).softmax(-1)
        values, bias = self._values
        summary = linear(torch.einsum("rhw,hvw->rhv", attention @ tokens, values).flatten(1) + bias, *self._attended)
        hidden = gelu(linear(normed(summary, self._head_norm), *self._mlp_in), approximate="tanh")
        return normalize(summary + linear(hidden, *self._mlp_out), dim=-1)


class TextTower:
    """SigLIP's, on the CPU and in single precision, so that a name has the same embedding everywhere."""

    def __init__(self, checkpoint: str) -> None:
        self._weights = Weights(checkpoint, "text_model.", torch.device("cpu"))
        self._layers = exact([*_siglip_layers(self._weights)], "tanh")
        self._tokenizer = Tokenizer.from_file(str(pretrained.fetch(checkpoint, ["tokenizer.json"]) / "tokenizer.json"))
        self._tokenizer.enable_truncation(TEXT_LENGTH)
        self._tokenizer.enable_padding(length=TEXT_LENGTH)

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors [texts, width]."""
        weights, numbers = self._weights, [text.ids for text in self._tokenizer.encode_batch([*map(str.lower, texts)])]
        table = weights.file.get_slice("text_model.embeddings.token_embedding.weight")  # 790 MB
        tokens = torch.stack([torch.cat([table[number : number + 1] for number in text]) for text in numbers])
        last = self._layers(tokens + weights["embeddings.position_embedding.weight"])[:, -1]
        return normalize(linear(normed(last, weights.affine("final_layer_norm")), *weights.affine("head")), dim=-1)


class Dinov2Tower:
    """It sees a picture as `grid` by `grid` patches."""

    def __init__(self, checkpoint: str, grid: int, device: torch.device) -> None:
        weights, self.grid, self._device = Weights(checkpoint, "", device), grid, device
        self._layers = fastest(_dinov2_layers(weights), "none", device)
        self._projection = weights.affine("embeddings.patch_embeddings.projection")
        self._norm, positions = weights.affine("layernorm"), weights["embeddings.position_embeddings"]
        self._first, side = weights["embeddings.cls_token"] + positions[:, :1], math.isqrt(positions.shape[1])
        square = positions[:, 1:].mT.unflatten(-1, (side, side))
        self._positions = interpolate(square, (grid, grid), mode="bicubic").flatten(2).mT
        self.width = positions.shape[-1]

    def __call__(self, image: Image.Image) -> Tensor:
        """[1 + patches, width]: the class token, and then the patches row by row."""
        pixels = pretrained.as_batch([image], (self.grid * DINO_PATCH,) * 2).to(self._device)
        patches = _embedded(pixels, self._projection) + self._positions
        return normed(self._layers(torch.cat([self._first, patches], 1))[0], self._norm)


# One of each for the process.
picture_tower, text_tower, dinov2_tower = once(PictureTower), once(TextTower), once(Dinov2Tower)
