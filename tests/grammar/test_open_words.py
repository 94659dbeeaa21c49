import pytest

from blicket.grammar.open_words import broader, is_place, near, singular, spoken, word_class

CLASSES = {
    "noun": "beagle, Kitchens, geese, olives, fire hydrant, Golden Retrievers, tennis, sunset, t-shirt, longsleeve, "
    "Granny-Smith, Alpro Soy Milk, tomato_septoria_leaf_spot, galia melon, Audi A4, Adidas, pikachu, iPhone",
    "adjective": "striped, Wooden, empty, sunny, folded, denseresidential",
    "activity": "surfing, raining, Sleeping",
    None: "wug, daxes, fep, toma, tomas, blicket, red wug, red blicket, AX-200, idea, freedom, why, along, older, "
    "eats, thirteen, zebar, kitchn, sandwhich, , ?",
}


@pytest.mark.parametrize("expected", CLASSES)
def test_word_class(expected):
    names = CLASSES[expected].split(", ")
    assert {name: word_class(name) for name in names} == dict.fromkeys(names, expected)


@pytest.mark.parametrize(
    ("name", "said", "one"),
    [
        ("mobilehomepark", "mobile home park", "mobile home park"),
        ("storagetanks", "storage tanks", "storage tank"),
        ("parkinglot", "parking lot", "parking lot"),
        ("AnnualCrop", "annual crop", "annual crop"),
        ("T-Shirts", "t-shirts", "t-shirt"),
        ("001.Black_footed_Albatross", "black footed albatross", "black footed albatross"),
        ("Glasses", "glasses", "glasses"),
        ("herd of zebras", "herd of zebras", "herd of zebras"),
    ],
)
def test_a_folders_name_is_spoken_plainly(name, said, one):
    assert (spoken(name), singular(name)) == (said, one)


def test_a_noun_falls_under_an_everyday_word():
    nearest = {"beagle": "dog", "surfers": "person", "sedan": "car", "plum": "fruit", "royal gala apple": "apple"}
    assert {name: broader(name)[0] for name in nearest} == nearest
    assert broader("striped") == broader("wug") == []


def test_places_are_said_of_a_whole_picture():
    places = ["kitchen", "beach", "forest", "raining", "sunny", "sunset", "tennis", "people playing tennis"]
    others = ["beagle", "burning", "striped", "tennis court fence", "cup of coffee", "wug"]
    assert [name for name in places + others if is_place(name)] == places


def test_a_slip_is_near_its_word():
    assert "zebra" in near("zebar")
    assert "kitchen" in near("kitchn")
