"""Texts and words as a frozen BERT sees them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blicket.common.devices import find_device
from blicket.perception.pretrained import fastest_dtype, load_network
from blicket.research.features import cached

CHECKPOINT = "google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594"


def encodings(texts: Sequence[str]) -> Tensor:
    """[texts, features]: the mean of the last layer."""

    def encode(batch: Sequence[str]) -> np.ndarray:
        tokenizer, network = _bert()
        tokens = tokenizer([*batch], padding=True, return_tensors="pt").to(network.device)
        states, present = network(**tokens).last_hidden_state.float(), tokens["attention_mask"][..., None]
        return np.asarray(((states * present).sum(1) / present.sum(1)).cpu())

    rows = cached({text: repr((CHECKPOINT, text)) for text in texts}, encode)
    return torch.from_numpy(np.stack([rows[text] for text in texts]))


def word_vectors(words: Sequence[str]) -> Tensor:
    """[words, features]: the mean input embedding of each word's pieces. They stand in for GloVe's."""
    tokenizer, network = _bert()
    table = network.get_input_embeddings().weight.cpu()
    return torch.stack([table[own].float().mean(0) for own in tokenizer([*words], add_special_tokens=False).input_ids])


@cache
def _bert() -> tuple[Any, Any]:
    network = load_network("BertModel", CHECKPOINT)  # first, since it explains a hub that cannot be reached
    from transformers import AutoTokenizer

    name, revision = CHECKPOINT.split("@")
    device = find_device(None)
    return AutoTokenizer.from_pretrained(name, revision=revision), network.to(device, fastest_dtype(device))
