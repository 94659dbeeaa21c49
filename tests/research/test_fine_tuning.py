"""Fine-tuning a real ResNet, on tiny pictures."""

import torch
from PIL import Image
from safetensors.torch import load_file

from blicket.perception.encoders.backbones import CHECKPOINTS, load_backbone
from blicket.research import features
from blicket.research.datasets.corpus import Region
from blicket.research.falcon import fine_tuning


def test_a_resnet_is_trained_once_and_has_features_of_its_own(tmp_path, monkeypatch):
    for module in (features, fine_tuning):
        monkeypatch.setattr(module, "user_cache_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr(fine_tuning, "SIDES", (64,) * 3)
    checkpoint, regions = CHECKPOINTS["resnet18"], []
    for colour in ("red", "blue"):
        Image.new("RGB", (40, 40), colour).save(tmp_path / f"{colour}.png")
        regions.append(Region(tmp_path / f"{colour}.png", (0, 0, 40, 40), colour, frozenset()))

    file = fine_tuning.fine_tuned(checkpoint, regions)
    before, after = load_backbone(checkpoint).state_dict(), load_file(file)
    assert {name.split(".")[1] for name in before if not torch.equal(before[name], after[name])} == {"layer3", "layer4"}
    monkeypatch.delattr(fine_tuning, "_train")
    assert fine_tuning.fine_tuned(checkpoint, regions) == file

    tuned = features.cached_features(regions, checkpoint, weights=file)
    assert not torch.allclose(tuned, features.cached_features(regions, checkpoint))
