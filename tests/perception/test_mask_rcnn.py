import argparse
import json
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torchvision.models.detection import maskrcnn_resnet50_fpn_v2

from blicket import BlicketError
from blicket.perception.coco import read_coco
from blicket.perception.detectors import mask_rcnn
from blicket.perception.detectors.mask_rcnn import MaskRcnn
from blicket.research.mask_rcnn_training import _example, _turn, train_mask_rcnn
from tests.drawings import draw_things

CPU = torch.device("cpu")


def test_training_writes_a_detector_that_names_its_classes(trained, monkeypatch):
    file = Path(trained["detector"])
    assert [*file.parent.iterdir()] == [file]
    assert (trained["classes"], trained["objects"], trained["objects_with_a_box_for_a_mask"]) == (2, 4, 1)
    monkeypatch.setattr(mask_rcnn, "MIN_CONFIDENCE", 0.0)
    found = MaskRcnn(file, CPU)(draw_things(["wug", "dax"], 0)[0])
    assert found and {thing.label for thing in found} <= {"wug", "dax"}


def test_boxes_and_masks_are_scaled_and_mirrored_together(annotated):
    entry = read_coco(annotated).entries[0]
    _, target = _example(entry, annotated.parent / "images", {"3": 1, "8": 2}, 64, mirrored=True)
    rows, columns = target["masks"][0].nonzero().T
    assert target["boxes"][0].tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert target["boxes"][0, 0] > 64


def test_each_pass_shows_every_picture():
    shown = [index for step in range(5) for index in _turn(5, step, 0)]
    assert sorted(shown[:5]) == sorted(shown[5:]) == [0, 1, 2, 3, 4]


def test_a_v2_layout_in_a_training_scripts_file(tmp_path, monkeypatch):
    with torch.device("meta"):
        shapes = maskrcnn_resnet50_fpn_v2(num_classes=91).state_dict()
    # Views of one zero keep the file small.
    weights = {f"module.{key}": torch.zeros((), dtype=like.dtype).expand(like.shape) for key, like in shapes.items()}
    weights["module.roi_heads.box_predictor.cls_score.bias"] = 20 * torch.eye(91)[16]
    torch.save({"model": weights, "epoch": 3}, tmp_path / "v2.pth")
    monkeypatch.setattr(mask_rcnn, "LONGER_SIDE", 32)
    detector = MaskRcnn(tmp_path / "v2.pth", CPU)
    assert {thing.label for thing in detector(draw_things(["wug"], 0)[0])} == {"bird"}


def test_other_files_are_refused(tmp_path):
    (tmp_path / "empty.pth").touch()
    (tmp_path / "text.pth").write_text("no weights")
    (tmp_path / "text.safetensors").write_text("no weights")
    torch.save(argparse.Namespace(), tmp_path / "object.pth")
    torch.save([1], tmp_path / "list.pth")
    safetensors.torch.save_file({mask_rcnn.CLASSES_KEY: torch.zeros(3, 8)}, tmp_path / "part.safetensors")
    for file in tmp_path.iterdir():
        with pytest.raises(BlicketError, match=f"{file.name} does not hold the weights"):
            MaskRcnn(file, CPU)


def test_what_training_refuses_before_it_starts(annotated, tmp_path):
    with pytest.raises(BlicketError, match=r"lacks 2 of the pictures.*--pictures"):
        train_mask_rcnn(annotated, tmp_path, tmp_path / "out")
    (tmp_path / "none.json").write_text(json.dumps(json.loads(annotated.read_text()) | {"annotations": []}))
    with pytest.raises(BlicketError, match="no boxes"):
        train_mask_rcnn(tmp_path / "none.json", None, tmp_path / "out")
    assert not (tmp_path / "out").exists()
