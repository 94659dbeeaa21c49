import csv

import pytest
from PIL import Image, ImageColor

from blicket import BlicketError
from blicket.collection.classification import Classification, Classified
from blicket.collection.reports import Found
from blicket.collection.sheet import GAP, LIKELY, SIDE, WRONG, contact_sheet
from blicket.collection.sheet_contents import MOST_PICTURES, contents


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


def test_a_box_keeps_its_place_on_a_large_jpeg(tmp_path):
    Image.new("RGB", (8 * SIDE, 8 * SIDE)).save(tmp_path / "a.jpg")
    sheet = contact_sheet([Found(str(tmp_path / "a.jpg"), 0.9, ((800, 800, 1600, 1600),), (0.9,))])
    assert sheet.getpixel((GAP + 100, GAP + 150)) == ImageColor.getrgb(LIKELY)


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


def classified(*answers):
    """Each answer is a concept, a probability and perhaps a label."""
    rows = [
        Classified(f"/p/trip/{number}.jpg", concept, probability, None, (9, 9), *label, *(concept == x for x in label))
        for number, (concept, probability, *label) in enumerate(answers)
    ]
    return Classification("/p", tuple(rows), (), ())


def test_classes_come_by_name_with_the_doubtful_first_and_their_rows_in_the_csv():
    result = classified((None, 0.6), ("Wug", 0.9), ("dax", 0.8), ("Wug", 0.4))
    sections = contents(result).sections
    assert [(one.heading, one.note) for one in sections] == [
        ("dax", "1 picture"),
        ("Wug", "2 pictures"),
        ("none of these", "1 picture"),
    ]
    assert [(tile.caption, tile.name) for tile in sections[1].tiles] == [
        ("40.0%   row 5", "trip/3.jpg"),
        ("90.0%   row 3", "trip/1.jpg"),
    ]
    assert [*csv.reader(result.text("csv").splitlines())][5 - 1][0] == "/p/trip/3.jpg"


def test_wrong_answers_come_first_and_are_flagged():
    result = classified(("wug", 0.5, "wug"), ("wug", 0.9, "dax"), ("wug", 0.4))
    (section,) = contents(result).sections
    assert (section.note, [tile.flag for tile in section.tiles]) == (
        "3 pictures, 1 wrong",
        ["Wrong. Label: dax", "", ""],
    )
    for drawn, is_flagged in (result, True), (classified(("wug", 0.5, "wug")), False):
        assert (ImageColor.getrgb(WRONG) in {rgb for _, rgb in contact_sheet(drawn).getcolors(2**16)}) == is_flagged


def test_a_small_class_is_shown_whole_and_the_large_ones_share_the_rest():
    shown = contents(classified(*[("a", 0.1)] * 5000, *[("b", 0.99)] * 300, *[("c", 1.0)] * 4))
    assert [one.note for one in shown.sections] == ["98 of 5,000 pictures", "98 of 300 pictures", "4 pictures"]
    assert shown.left_out.startswith("Left out: 5,104 pictures")


def test_of_too_many_classes_the_surest_are_left_out():
    result = classified(*((f"{number:03}", 1 - number / 1000) for number in range(MOST_PICTURES + 7)))
    shown = contents(result)
    assert (len(shown), shown.sections[0].heading, "all of 7 classes" in shown.left_out) == (MOST_PICTURES, "007", True)
    assert max(contact_sheet(result).size) < 6000


@pytest.mark.parametrize("sizes", [(), (1,), (3, 1, 1, 9, 2), (1, 20, 1)])
def test_no_picture_of_a_class_covers_another(tmp_path, sizes):
    rows = []
    for concept in (str(number) for number, size in enumerate(sizes) for _ in range(size)):
        Image.new("RGB", (8, 8), (len(rows), 0, 200)).save(file := tmp_path / f"{len(rows)}.png")
        rows.append(Classified(str(file), concept, 0.5, None, (8, 8)))
    colours = contact_sheet(Classification(str(tmp_path), tuple(rows), (), ())).getcolors(2**16)
    assert [count for count, rgb in colours if rgb[1:] == (0, 200)] == [SIDE * SIDE] * len(rows)
