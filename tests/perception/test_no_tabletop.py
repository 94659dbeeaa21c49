"""`tabletop` refuses a picture that is no tabletop, and none that is."""

import io
import shutil

import pytest
from PIL import Image, ImageEnhance, ImageOps

from blicket import BadPicture, Reasoner
from blicket.cli.demo import PICTURES
from blicket.research.tabletop.recipe import detector_of
from tests.drawings import draw_things

DRAWING, BOXES = draw_things(["wug", "dax", "toma"], 0)
CROWD = Image.open(PICTURES / "crowd.png").convert("RGB")


@pytest.fixture(scope="module")
def detector():
    return detector_of("tabletop").eval()


@pytest.fixture
def table(kb):
    with Reasoner.open(kb, "tabletop") as reasoner:
        yield reasoner


def shrunk_jpeg(image):
    image.reduce(2).save(file := io.BytesIO(), "JPEG", quality=50)
    return Image.open(file)


@pytest.mark.parametrize(
    "image",
    [
        CROWD,
        shrunk_jpeg(CROWD),
        ImageOps.expand(CROWD, 64, "teal"),
        ImageEnhance.Brightness(CROWD).enhance(0.6),
        Image.blend(CROWD, Image.new("RGB", CROWD.size, "orange"), 0.1),
    ],
)
def test_a_tabletop_is_taken(detector, image):
    assert abs(len(detector(image)) - len(detector(CROWD))) <= 1


@pytest.mark.parametrize("colour", ["white", "black", "gray", "red"])
def test_a_blank_picture_has_no_objects(detector, colour):
    assert detector(Image.new("RGB", (300, 200), colour)) == []


def test_photographs_are_refused(detector, data):
    for species in sorted((data / "cub/images").iterdir())[::20]:
        with pytest.raises(BadPicture, match="no tabletop"):
            detector(Image.open(min(species.iterdir())).convert("RGB"))


def test_a_detector_that_a_user_trained_refuses_nothing():
    trained = detector_of("tabletop").eval()
    next(trained.parameters()).data *= 1.001
    assert isinstance(trained(DRAWING), list)


def test_a_question_and_a_lesson_are_refused_unless_they_have_boxes(table, tmp_path):
    DRAWING.save(file := tmp_path / "drawing.png")
    with pytest.raises(BadPicture, match=r"drawing\.png is no tabletop.*--model photos") as caught:
        table.ask("How many things are there?", file)
    assert caught.value.path == str(file)
    with pytest.raises(BadPicture, match="no tabletop"):
        table.teach("This is a wug.", file)
    assert table.ask("How many things are there?", table.see(file, BOXES)).value == 3


def test_index_and_classify_skip_it_and_go_on(table, tmp_path):
    folder = shutil.copytree(PICTURES, tmp_path / "pictures")
    DRAWING.save(file := folder / "drawing.png")
    report, result = table.index(folder), table.classify(folder, "shape")
    assert (report.pictures, len([*result])) == (3, 3)
    for (skipped,) in report.broken, result.broken:
        assert skipped.reason.startswith(f"{file} is no tabletop")
