"""`blicket train` on a folder with a subfolder for each class."""

from dataclasses import replace

import pytest
from PIL import Image
from typer.testing import CliRunner

import blicket
from blicket import BlicketError
from blicket.cli.commands import app
from blicket.engine.scene import PictureScene
from blicket.grammar import open_words
from blicket.learners import pretraining
from blicket.models.folder import ModelFolder
from blicket.models.model import unpack_heads
from blicket.perception.encoders.backbones import DINOV2_SMALL
from blicket.research import class_episodes, photo_training
from blicket.research.datasets.corpus import Region
from blicket.research.datasets.folders import read_classes
from blicket.research.features import cached_features
from blicket.research.photo_training import Recipe, train_close_model
from blicket.research.train import Options, train
from tests import clouds
from tests.drawings import draw_things

ONTOLOGY = """@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:Wug rdfs:subClassOf :Creature, :Toy . :BigDax rdfs:subClassOf :Creature ; rdfs:label "big dax", "daisy" .
:Fep rdfs:subClassOf :Creature ."""


def fill(folder, *files):
    for number, name in enumerate(files):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 7), number).save(folder / name, "PNG")
    return folder


@pytest.mark.parametrize("encoder", ["dinov2", "resnet18"])
def test_a_model_of_ones_own_classes(tmp_path, kb, drawn, monkeypatch, encoder):
    drawn("wug")  # loads the networks, before the cache folder moves
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for folder, thing in {"001.wug": "wug", "Big_dax": "dax"}.items():
        (tmp_path / "things" / folder).mkdir(parents=True)
        for seed in range(3):
            picture, (box,) = draw_things([thing], seed)
            picture.crop(box).save(tmp_path / f"things/{folder}/{seed}.JPG")
    (ontology := tmp_path / "things/kinds.ttl").write_text(ONTOLOGY)
    arguments = ["train", tmp_path / "things", "--ontology", ontology, "--out", tmp_path / "model"]
    arguments += ["--encoder", encoder]
    assert "notes: none" in CliRunner().invoke(app, [*map(str, arguments)]).stdout

    scene = drawn("wug", "dax", "toma", "wug", seed=5)
    with blicket.Reasoner.open(kb, tmp_path / "model") as reasoner:
        assert {c.name: {*c.parents} for c in reasoner.concepts()} == {
            "wug": {"Creature", "Toy"},
            "Big dax": {"Creature"},
            "Creature": set(),
            "Toy": set(),
        }
        reasoner.teach("This is a toma.", drawn("toma"))
        counts = [
            reasoner.ask(f"How many {words} are there?", scene).value
            for words in ("wugs", "daisies", "creatures", "tomas")
        ]
        assert counts == [2, 1, 3, 1]


def test_many_classes_train_the_learner_and_the_operators(tmp_path, kb, monkeypatch):
    def scenes(graphs, settings):
        labels = [clouds.SPECIES.index(graph.regions[0].name) for graph in graphs]
        return [scene(row, settings) for row in clouds.region_features(labels, 0)]

    def scene(row, settings):
        return PictureScene(((0, 0, 9, 9),), 0, row[None].numpy(), settings["features"], (b"",), str(row[0]), (9, 9))

    monkeypatch.setattr(photo_training, "cached_scenes", scenes)
    monkeypatch.setattr(open_words, "word_class", lambda _: None)
    monkeypatch.setattr(class_episodes, "PICTURE_FOLDS", 2)
    monkeypatch.setattr(pretraining, "STEPS", 40)
    words = [word for word in ("bird", *clouds.HYPERNYMS) if word != "species 0"]
    corpus = replace(clouds.corpus(), splits={"base": words})
    named = [region for region in corpus.regions if region.name in words]
    recipe = Recipe(corpus, named[::2], [(0.1, 32), (0.1, 8)], 0.3, "detr")
    (model := train_close_model(recipe, DINOV2_SMALL, 60, 0)).write(tmp_path)

    ours, theirs = (unpack_heads(folder.heads) for folder in (model, ModelFolder.read("photos")))
    for name in ("learner.network.0.weight", "hypernym_operator.network.0.weight"):
        assert not ours[name].equal(theirs[name])
    example, same, other = (scene(row, model.settings) for row in clouds.region_features([0, 0, 9], 1))
    with blicket.Reasoner.open(kb, tmp_path) as reasoner:
        reasoner.teach("This is a wug.", example)
        assert [reasoner.ask("Is there a wug?", one).value for one in (same, other)] == [True, False]
        assert reasoner.suggest("wug").parents[0].name == "family 0"


def test_photos_is_not_trained_on_a_resnet(tmp_path):
    with pytest.raises(BlicketError, match="DINOv2"):
        train("photos", tmp_path, tmp_path / "model", None, 0, Options(encoder="resnet18"))


def test_folders_as_people_keep_them(tmp_path):
    fill(
        tmp_path, "Red_fox/1.jpg", "red fox/2.PNG", "hare/images/1.png", "hare/images/2.png", "loose.png", ".git/1.png"
    )
    fill(tmp_path, "hare/Thumbs.db", "hare/images/._1.png", "hare/boxes.txt", "__MACOSX/hare/1.png", "empty/notes.txt")
    (tmp_path / "hare/images/up").symlink_to(tmp_path / "hare")
    domain = read_classes(tmp_path, None)
    assert [(region.name, region.box) for region in domain.corpus.regions] == [
        (name, (0, 0, 9, 7)) for name in ("Red fox", "Red fox", "hare", "hare")
    ]
    assert [note.split(" is left out")[0] for note in domain.notes] == [
        str(tmp_path / name) for name in ("empty", "hare/boxes.txt", "loose.png")
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["1.png", "2.png"], "has 0"),
        (["fox/1.png", "fox/2.png"], "has 1"),
        (["fox/1.png", "fox/2.png", "hare/1.png"], '"hare" has one picture'),
        ([f"{part}/{name}/1.png" for part in ("train", "test") for name in ("fox", "hare")], "not clear which"),
    ],
)
def test_a_folder_that_cannot_be_trained_on_is_named(tmp_path, files, message):
    with pytest.raises(BlicketError, match=message):
        read_classes(fill(tmp_path, *files), None)


def test_two_pictures_of_one_name_and_length_have_their_own_features(tmp_path, drawn, monkeypatch):
    drawn("wug")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for colour in ("red", "blue"):
        (tmp_path / colour).mkdir()
        Image.new("RGB", (9, 9), colour).save(tmp_path / colour / "1.bmp")
    regions = [Region(file, (0, 0, 9, 9), "", frozenset()) for file in tmp_path.glob("*/1.bmp")]
    red, blue = cached_features(regions, DINOV2_SMALL)
    assert not red.equal(blue)


def test_a_class_may_have_pictures_of_any_type_that_pillow_reads(tmp_path):
    fill(tmp_path, "fox/1.pcx", "fox/2.ICO", "hare/1.dib", "hare/2.png")
    domain = read_classes(tmp_path, None)
    assert [region.name for region in domain.corpus.regions] == ["fox", "fox", "hare", "hare"]
    assert not domain.notes
