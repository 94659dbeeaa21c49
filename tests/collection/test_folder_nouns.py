from tests.drawings import draw_things


def test_a_plural_folder_teaches_the_noun_and_not_the_adjective(perceiver, tmp_path):
    for seed, name in enumerate(("glasses", "shorts", "oranges")):
        (folder := tmp_path / "words" / name).mkdir(parents=True)
        draw_things(["wug"], seed)[0].save(folder / "a.png")
    assert perceiver.teach_folder(tmp_path / "words").examples == {"glasses": 1, "shorts": 1, "orange fruit": 1}
