"""FALCON's three stages from end to end, on made-up features in CUB's shape."""

import json

import pytest
from typer.testing import CliRunner

import blicket
from blicket import BlicketError
from blicket.cli.commands import app
from blicket.engine.scene import PictureScene
from blicket.learners.falcon import PaperLearner, paper_learners
from blicket.models.folder import ModelFolder
from blicket.research import photo_recipes
from blicket.research.evaluate import Options, evaluate
from blicket.research.falcon import runs, task_features
from blicket.research.photo_training import Recipe
from blicket.research.train import Options as TrainingOptions
from blicket.research.train import train
from tests import clouds

STEPS = 40


def features(regions, *_, **__):
    """Two views of 100, and colours."""
    return clouds.features([clouds.SPECIES.index(region.name) for region in regions], 0, 325)


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "read_cub", lambda _: clouds.corpus())
        patch.setattr(task_features, "cached_features", features)
        patch.setattr(paper_learners, "CANDIDATES", 8)
        patch.setattr(runs, "TRAINING_EPISODES", 200)
        patch.setattr(runs, "VALIDATION_EPISODES", 4)
        patch.setattr(runs, "TEST_EPISODES", 18)
        patch.setattr(photo_recipes, "birds", lambda _: Recipe(clouds.corpus(), [], [], 0, "detr"))
        yield tmp_path_factory.mktemp("data")


def rows(name, data, learner="falcon-g", steps=STEPS):
    return evaluate(name, data, None, "test", 0, Options(learner, "box", steps=steps))["rows"]


def test_falcon_g_learns_to_learn_and_the_table_is_written(made_up, tmp_path):
    arguments = f"eval falcon-cub --learner falcon-g --measure box --steps {STEPS} --data".split()
    result = CliRunner().invoke(app, [*arguments, str(made_up), "--out", str(tmp_path / "table.json")])
    told, alone, control = json.loads((tmp_path / "table.json").read_text())["rows"]
    assert "nearest relatives" in result.stdout
    assert (told["supplement"], alone["supplement"], control["learner"]) == (True, False, "parent only")
    assert told["accuracy"] > max(75, alone["accuracy"])
    assert told["accuracy"] > told["nearest_relatives"]
    assert (told["concepts"], told["by_seed"]) == (9, [told["accuracy"]])


def test_the_further_tables(made_up):
    told, alone, _ = rows("continual", made_up)
    assert {"hop_1", "hop_2"} <= told.keys()
    assert alone["accuracy"] == rows("falcon-cub", made_up)[1]["accuracy"] != told["accuracy"]
    by_share = [row["accuracy"] for row in rows("related-concepts", made_up)]
    assert [by_share[4], by_share[0]] == [row["accuracy"] for row in rows("falcon-cub", made_up)[:2]]
    assert rows("entailment", made_up)[0]["auc"] > 0.7


@pytest.mark.parametrize(("learner", "least"), [("cnn-lstm", 57), ("mac", 70)])
def test_an_end_to_end_baseline_learns_new_concepts(made_up, learner, least):
    told, *_ = rows("falcon-cub", made_up, learner, steps=60)
    assert told["accuracy"] > least


def embedding(reasoner):
    with reasoner._state.knowledge.transaction():
        return reasoner._state.knowledge.embeddings.all()[-1].vector.tobytes()


def test_falcon_r_is_a_model_that_learns_online(made_up, tmp_path, kb, monkeypatch):
    train("birds", made_up, tmp_path / "model", STEPS, 0, TrainingOptions(learner="falcon-r"))
    fingerprint = ModelFolder.read(str(tmp_path / "model")).settings["features"]

    def scene(species, seed):
        return PictureScene(
            ((0, 0, 9, 9),), 0, clouds.features([species], seed, 325).numpy(), fingerprint, (b"",), str(seed), (9, 9)
        )

    with blicket.Reasoner.open(kb, tmp_path / "model") as reasoner:
        reasoner.teach("This is a wug.", scene(14, 1))
        monkeypatch.delattr(PaperLearner, "predict")  # which goes over all examples
        stored = [embedding(reasoner)]
        for lesson, *scenes in (["This is a wug.", scene(14, 2)], ['A wug is a kind of "family 4".']):
            reasoner.teach(lesson, *scenes)
            stored.append(embedding(reasoner))
        assert len({*stored}) == 3
        assert reasoner.ask("Is there a wug?", scene(14, 9)).value is True
        reasoner.teach("This is not a wug.", scene(14, 9))
        assert reasoner.ask("Is there a wug?", scene(14, 9)).value is False


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("continual", Options(learner="mac"), 'no learner "mac"'),
        ("falcon-cub", Options(measure="cube"), 'no measure "cube"'),
        ("biased", Options(encoder="resnet18"), "does not take --encoder"),
        ("falcon-cub", Options(fine_tune=True), "needs a ResNet"),
        ("falcon-gqa", Options(encoder="resnet18", fine_tune=True), "tables on CUB"),
        ("vcml-biased", Options(fine_tune=True), "does not take --fine-tune"),
        ("gqa", Options(seeds=3), "does not take --seeds"),
    ],
)
def test_a_wrong_option_is_named(made_up, name, options, message):
    with pytest.raises(BlicketError, match=message):
        evaluate(name, made_up, None, "test", 0, options)
