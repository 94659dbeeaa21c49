import numpy as np
import pytest
import torch
from PIL import Image

from blicket import BlicketError
from blicket.datasets.drawings import draw_things
from blicket.perception.pictures import read_picture

COLOUR = draw_things(["wug", "toma"], 0)[0]
GREY = COLOUR.convert("L")
PIXELS = np.asarray(COLOUR)


def difference(picture, expected):
    image = read_picture(picture)
    assert (image.mode, image.size) == ("RGB", expected.size)
    return np.abs(np.asarray(image, float) - np.asarray(expected.convert("RGB"))).mean()


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.png", GREY, GREY),
        ("grey-alpha.png", GREY.convert("LA"), GREY),
        ("palette.gif", COLOUR.quantize(), COLOUR),
        ("alpha.png", COLOUR.convert("RGBA"), COLOUR),
        ("print.jpg", COLOUR.convert("CMYK"), COLOUR),
        ("web.webp", COLOUR, COLOUR),
        ("deep.png", Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), GREY),
        ("deep.tif", Image.fromarray((np.asarray(GREY).astype(np.uint16) * 257).astype(">u2")), GREY),
        ("float.tif", Image.fromarray(np.asarray(GREY, np.float32) / 255), GREY),
    ],
)
def test_files(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    assert difference(tmp_path / name, expected) < 2.5


@pytest.mark.parametrize(("orientation", "turn"), [(3, 180), (6, 90), (8, 270)])
def test_a_phones_photograph_is_turned_upright(tmp_path, orientation, turn):
    exif = Image.Exif()
    exif[0x0112] = orientation
    COLOUR.rotate(turn, expand=True).save(tmp_path / "phone.jpg", exif=exif)
    assert difference(tmp_path / "phone.jpg", COLOUR) < 2.5
    with Image.open(tmp_path / "phone.jpg") as opened:
        assert difference(opened, COLOUR) < 2.5


def test_what_is_transparent_is_white():
    assert read_picture(Image.new("RGBA", (4, 4), (9, 200, 9, 0))).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    "array",
    [
        PIXELS,
        PIXELS / 255,
        PIXELS.astype(np.float32),
        PIXELS.astype(np.int64),
        PIXELS.astype(np.uint16),
        PIXELS.astype(np.uint16) * 257,
        torch.tensor(PIXELS).permute(2, 0, 1),
        (torch.tensor(PIXELS).permute(2, 0, 1) / 255).requires_grad_(),
    ],
)
def test_arrays_and_tensors(array):
    assert difference(array, COLOUR) == 0


def test_floats_a_little_past_black_and_white():
    assert np.asarray(read_picture(np.array([[-0.01, 0.2, 1.0001]])))[0, :, 0].tolist() == [0, 51, 255]


def test_bad_pictures_are_refused(tmp_path):
    (tmp_path / "text.jpg").write_text("no picture")
    COLOUR.save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:2000])
    for picture, message in [
        (tmp_path / "absent.jpg", "absent.jpg: No such file"),
        (tmp_path, "Cannot read the picture"),
        (tmp_path / "text.jpg", "text.jpg is not a picture"),
        (tmp_path / "cut.jpg", "cut.jpg: image file is truncated"),
        (np.zeros((2, 8, 8, 3)), "shape"),
        (np.full((8, 8), np.nan), "values run"),
        (PIXELS / 127 - 1, "without normalisation"),
        (Image.new("RGB", (0, 0)), "no pixels"),
        (7, "not int"),
    ]:
        with pytest.raises(BlicketError, match=message):
            read_picture(picture)
