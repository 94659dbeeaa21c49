import pytest
from PIL import Image, ImageColor

from blicket import BlicketError
from blicket.collection.reports import Found
from blicket.collection.sheet import GAP, LIKELY, MOST_PICTURES, SIDE, contact_sheet


def test_a_box_is_drawn_on_the_upright_picture(tmp_path):
    sideways, exif = Image.new("RGB", (128, 64), "blue"), Image.Exif()
    sideways.paste("red", (0, 0, 64, 64))
    exif[274] = 6  # its left side is the top
    sideways.save(tmp_path / "a.png", exif=exif)
    sheet = contact_sheet([Found(str(tmp_path / "a.png"), 0.9, ((0, 64, 64, 128),), (0.9,))], tmp_path / "sheet.PNG")
    middle = GAP + SIDE // 2
    colours = [sheet.getpixel((middle, y)) for y in (GAP + SIDE // 4, middle + 1, middle + SIDE // 4)]
    assert colours == [*map(ImageColor.getrgb, ("red", LIKELY, "blue"))]
    with Image.open(tmp_path / "sheet.PNG") as saved:
        assert (saved.format, saved.tobytes()) == ("PNG", sheet.tobytes())


def test_gone_and_broken_files_keep_their_places_in_a_bounded_sheet(tmp_path):
    (tmp_path / "broken.jpg").write_text("no picture")
    names = ["broken.jpg", "gone\n\udcff" + "w" * 200 + ".jpg", *map(str, range(1000))]
    found = [Found(str(tmp_path / name), 0.5, (), ()) for name in names]
    sheet = contact_sheet(found, title="a wug " * 500)
    assert sheet.size == contact_sheet(found[2 : 2 + MOST_PICTURES], title="a").size
    assert max(sheet.size) < 5000


def test_an_empty_sheet_is_written_and_an_unknown_format_is_not(tmp_path):
    contact_sheet([], tmp_path / "sheet.jpg")
    with pytest.raises(BlicketError, match="Let it end in"):
        contact_sheet([], tmp_path / "sheet.docx")
    assert [file.name for file in tmp_path.iterdir()] == ["sheet.jpg"]


def test_a_small_object_is_not_hidden_by_its_probability(tmp_path):
    Image.new("RGB", (SIDE, SIDE), "blue").save(tmp_path / "a.png")
    sheet = contact_sheet([Found(str(tmp_path / "a.png"), 1, ((50, 50, 66, 66), (150, 50, 166, 66)), (1, 0.8))])
    is_blue = [sheet.getpixel((GAP + x, GAP + y)) == (0, 0, 255) for x in (58, 158) for y in (58, 42)]
    assert is_blue == [True, True, True, False]
