import pytest
import torch
from PIL import Image
from torchvision.ops import box_iou

import blicket
from blicket import BlicketError
from tests.drawings import draw_things


def test_boxes_take_the_place_of_the_detector(reasoner):
    picture, _ = draw_things(["wug", "dax"], 0)
    scene = reasoner.see(picture, [(0, 0, 50, 50), (100, -20, 9000, 200)])
    assert scene.boxes == ((0, 0, 50, 50), (100, 0, 448, 200))
    assert scene.prominent == 1
    assert reasoner.ask("How many objects are there?", reasoner.see(picture, [])).value == 0


@pytest.mark.parametrize(
    "boxes",
    [
        [(0, 0, 10)],
        [(50, 50, 10, 10)],
        [(900, 0, 950, 50)],
        [(0.1, 0.1, 0.9, 0.9)],
        [(0, 0, 9, float("nan"))],
        "all",
        [(0, 0, 9, 9)] * 1001,
    ],
)
def test_bad_boxes_are_refused(reasoner, boxes):
    with pytest.raises(BlicketError, match=r"boxes|1,000 objects"):
        reasoner.see(Image.new("RGB", (100, 100)), boxes)


@pytest.mark.parametrize("size", [(300, 200), (2, 1), (3000, 2)])
def test_where_nothing_is_found_the_picture_is_the_object(reasoner, size):
    fading = Image.linear_gradient("L").rotate(90).resize(size).point(lambda level: 100 + level // 8)
    assert reasoner.see(fading).boxes == ((0, 0, *size),)


@pytest.mark.parametrize("size", [(300, 200), (1, 1), (3000, 2)])
def test_a_blank_picture_has_no_objects(reasoner, size):
    scene = reasoner.see(Image.new("RGB", size, "gray"))
    assert (scene.boxes, scene.spare, reasoner.ask("Is there a dog?", scene).value) == ((), None, False)


def test_the_detector_finds_a_bird_in_its_surroundings(data, kb):
    with (
        Image.open(min((data / "cub/images/073.Blue_Jay").iterdir())) as bird,
        blicket.Reasoner.open(kb, "birds") as birds,
    ):
        picture = bird.crop((0, 0, 20, 20)).resize((640, 480))
        picture.paste(bird, (380, 60))
        scene = birds.see(picture)
        true = torch.tensor([[380, 60, 380 + bird.width, 60 + bird.height]])
        assert box_iou(torch.tensor([scene.boxes[scene.prominent]]), true) > 0.5
        assert birds.ask("Is there a blue jay?", scene).value is True
