import json
from itertools import groupby

import numpy as np
import pytest

from tests.drawings import draw_things


@pytest.fixture(scope="session")
def annotated(tmp_path_factory):
    """A COCO file of two small drawings in `images`, with masks of every form."""
    folder = tmp_path_factory.mktemp("coco")
    (folder / "images").mkdir()
    images, annotations = [], []
    for number in range(2):
        picture, boxes = draw_things(["wug", "dax"], number)
        picture.reduce(7).save(folder / f"images/{number}.png")
        images.append({"id": number, "file_name": f"{number}.png", "width": 64, "height": 32})
        for category, (x0, y0, x1, y1) in zip((3, 8), (np.array(boxes) // 7).tolist(), strict=True):
            mask = np.zeros((32, 64), bool)
            mask[y0:y1, x0:x1] = True
            runs = {"size": [32, 64], "counts": [len([*run]) for _, run in groupby(mask.T.flat)]}
            outline = [runs, [[x0, y0, x1, y0, x1, y1]], None, runs][len(annotations)]
            box = [x0, y0, x1 - x0, y1 - y0]
            annotations.append({"image_id": number, "category_id": category, "bbox": box, "segmentation": outline})
    categories = [{"id": 3, "name": "wug"}, {"id": 8, "name": "dax"}]
    (folder / "coco.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return folder / "coco.json"


@pytest.fixture(scope="session")
def trained(annotated, tmp_path_factory):
    """The report of a Mask R-CNN's one step of training."""
    from blicket.research.mask_rcnn_training import train_mask_rcnn

    return train_mask_rcnn(annotated, None, tmp_path_factory.mktemp("mask-rcnn"), 1, 0)
