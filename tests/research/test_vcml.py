"""VCML's questions, splits and tables. CLEVR's scenes and features are made up, and BERT's vectors are random."""

import json
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from blicket import BlicketError, Scene
from blicket.cli.commands import app
from blicket.engine import Executor
from blicket.grammar.programs import Program, steps
from blicket.research.datasets.episodes import Question, filtered
from blicket.research.datasets.tabletop.shots import Shot, read_shots
from blicket.research.evaluate import Options, evaluate
from blicket.research.vcml import classifiers, studies, vcml_tables
from blicket.research.vcml.domains import DomainFeatures, clevr_domain, cub_domain, gqa_domain
from blicket.research.vcml.product_rows import predicted_accuracy, taught_accuracy
from tests.strategies import CONCEPTS, random_record

_draw = Random(0)
CLEVR = clevr_domain(
    {
        part: [Shot(Path(), random_record(_draw)) for _ in range(count)]
        for part, count in (("train", 80), ("val", 20), ("test", 20))
    }
)
SEEDS, SPLITS = st.integers(0, 999), st.sampled_from(["val", "test"])


@pytest.fixture(scope="module", autouse=True)
def made_up():
    def vectors(texts):
        return torch.stack(
            [torch.randn(16, generator=torch.Generator().manual_seed(zlib.crc32(t.encode()))) for t in texts]
        )

    rows = [[[float(word in r.concepts) for word in CONCEPTS] for r in scene.regions] for scene in CLEVR.scenes]
    objects = [8 * (torch.tensor(own).reshape(-1, len(CONCEPTS)) - 0.25) for own in (*rows, [])]
    inputs = DomainFeatures(CLEVR, objects, [{n: n for n in range(len(own))} for own in objects])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(studies, "TRAINING_QUESTIONS", 2000)
        patch.setattr(studies, "TEST_QUESTIONS", 200)
        patch.setattr(vcml_tables, "clevr_features", lambda _: inputs)
        patch.setattr(classifiers, "encodings", vectors)
        patch.setattr(classifiers, "word_vectors", vectors)
        yield


@pytest.fixture(scope="module")
def cub(data):
    return cub_domain(data / "cub", with_parts=True)


def words(*questions):
    return {step.word for q in questions for step in steps(q.program) if step.operation in ("Filter", "Word")}


def scenes(questions):
    return {question.scene for question in questions}


def is_balanced(questions):
    return 2 * sum(question.answer for question in questions) == len(questions) > 0


@settings(max_examples=5)
@given(SEEDS)
def test_answers_are_those_of_the_true_scenes(seed):
    asked = [*studies.biased(CLEVR, "test", seed).test, *studies.referring(CLEVR, "test", seed, 10).test]
    facts = [
        Scene.from_facts([[w for w, label in CLEVR.meanings.items() if label in r.concepts] for r in scene.regions])
        for scene in CLEVR.scenes
    ]
    executor = Executor(concepts=[*CLEVR.meanings]).eval()
    tape = executor.compile([q.program for q in asked], [*map(len, facts)], [q.scene for q in asked])
    assert executor(tape, facts).values() == [question.answer for question in asked]


@settings(max_examples=5)
@given(SEEDS, SPLITS)
def test_a_held_out_synonym_is_never_seen(seed, split):
    study = studies.zero_shot(CLEVR, split, seed)
    held = {*study.held_out}
    assert len(held) == 3 and held <= words(*study.verbal) and not held & words(*study.visual)
    assert all(held & words(question) for question in study.test) and is_balanced(study.test)
    assert scenes(study.visual) <= {*CLEVR.pools["train"]} and scenes(study.test) <= {*CLEVR.pools[split]}
    assert (held == {*studies.zero_shot(CLEVR, "test", seed).held_out}) == (split == "test")


@settings(max_examples=8)
@given(SEEDS, st.sampled_from(["synonym", "same_kind"]))
def test_the_words_of_tested_pairs_are_in_no_pair_of_training_or_validation(seed, metaconcept):
    val, test = (studies.generalisation(CLEVR, split, seed, metaconcept) for split in ("val", "test"))
    assert not words(*test.test) & words(*test.verbal, *val.verbal, *val.test)
    assert not words(*val.test) & words(*val.verbal)
    assert is_balanced(test.test) and is_balanced(test.verbal) and words(*test.test) <= words(*test.visual)


def test_a_few_shot_taxon_is_named_on_five_pictures(cub, monkeypatch):
    monkeypatch.setattr(studies, "TRAINING_QUESTIONS", 20_000)
    study = studies.few_shot(cub, "test", 0)
    named = Counter(word for word, _ in {(*words(q), q.scene) for q in study.visual if q.answer})
    shown = Counter(cub.scenes[scene].regions[0].name for scene in scenes(study.visual))
    assert max(named[word] for word in study.held_out) == max(shown[word] for word in study.held_out) == 5
    assert max(named.values()) > 5 and not scenes(study.visual) & scenes(study.test)


def test_no_picture_gives_a_tested_meronym_away(cub, monkeypatch):
    monkeypatch.setattr(studies, "TRAINING_QUESTIONS", 20_000)
    study = studies.generalisation(cub, "test", 0, "meronym")
    seen = {(*words(q), cub.scenes[q.scene].regions[0].name) for q in study.visual}
    tested, taught = ({tuple(w.word for w in q.program.inputs) for q in own} for own in (study.test, study.verbal))
    assert taught & seen and tested and not tested & seen


def test_gqas_synonyms_are_named_on_different_pictures(data):
    domain = gqa_domain(data / "gqa")
    study = studies.generalisation(domain, "test", 0, "synonym")
    named = {(*words(q), q.scene) for q in study.visual if q.answer}
    assert len(named) == len({(domain.meanings[word], scene) for word, scene in named})
    assert len(studies.zero_shot(domain, "test", 0).held_out) >= 20


def accuracies(settings, place, learners, steps):
    plan = vcml_tables.Plan(Path(), steps=steps)
    rows = vcml_tables.rows(settings(plan)[place], learners, plan)
    return {(row["learner"], row["word_questions"]): row["accuracy"] for row in rows}


def test_questions_about_words_teach_a_word_that_was_never_seen():
    scores = accuracies(vcml_tables.synonyms, 0, ["vcml"], 120)
    assert scores["vcml", True] > max(90, scores["vcml", False] + 15)


def test_pictures_teach_pairs_that_were_never_asked_about():
    scores = accuracies(vcml_tables.generalisation, 0, ["question-type", "vcml"], 80)
    assert scores["question-type", True] == 50 and scores["vcml", True] > 90


def test_where_words_are_tested_questions_about_them_move_no_embedding():
    study = studies.generalisation(CLEVR, "val", 0, "same_kind")
    qa_model = vcml_tables.MODELS["vcml"](vcml_tables.clevr_features(None), study)
    qa_model.loss(study.verbal[:4]).backward()
    embeddings, operators = qa_model.executor.concept_embeddings, qa_model.executor.metaconcept_operators
    assert (embeddings.grad is None or not embeddings.grad.any()) and operators[1].direct.grad.any()


@pytest.mark.parametrize("learner", ["gru", "bert-question", "bert-words", "gru-cnn", "mac", "nscl"])
def test_a_baseline_fits_what_it_is_taught(learner):
    study = studies.biased(CLEVR, "test", 0)
    study = study._replace(visual=study.visual[:8], verbal=study.verbal[::60], test=[])
    qa_model = vcml_tables.MODELS[learner](vcml_tables.clevr_features(None), study)
    qa_model.visual_per_step = qa_model.verbal_per_step = 16
    qa_model.learn(study, 70, 0)
    assert qa_model.accuracy(study.verbal) > 0.9 and (not qa_model.is_visual or qa_model.accuracy(study.visual) > 0.8)


def test_a_reasoner_knows_a_held_out_synonym_only_once_it_is_told(data):
    shots = read_shots(data / "clevr", "val")[:2]
    domain = clevr_domain({"train": [], "val": shots, "test": []})
    study = studies.zero_shot(domain, "val", 0)
    assert taught_accuracy(domain, study) > 0.9 and taught_accuracy(domain, study._replace(verbal=[])) == 0


def test_the_row_of_photos_knows_only_the_pairs_that_it_is_trained_on(data):
    """With the training answers reversed, it is wrong about two pairs that the bundled model has as facts."""
    domain = gqa_domain(data / "gqa")
    shown = {word: studies._showing(domain, word)[0] for word in ("dog", "hat", "bush", "shrub", "chapeau")}
    domain = replace(domain, pools={"train": sorted({*shown.values()})})
    visual = [Question("", Program("Exist", (filtered([word]),)), scene, True) for word, scene in shown.items()]

    def asked(facts):
        return studies.word_questions("synonym", facts, 1, Random(0))

    test = asked({("bush", "shrub"): True, ("bush", "dog"): False})
    for truth in (True, False):
        study = studies.Study(visual, asked({("hat", "chapeau"): truth, ("hat", "dog"): not truth}), test)
        assert predicted_accuracy(domain, study, 30) == truth


def test_a_table_has_four_seeds(tmp_path):
    result = CliRunner().invoke(
        app, ["eval", "vcml-referring", "--learner", "vcml", "--steps", "1", "--json", "--data", str(tmp_path)]
    )
    rows = json.loads(result.stdout)["rows"]
    assert [(row["data"], row["word_questions"], len(row["by_seed"])) for row in rows] == [
        (name, told, 4) for name in ("clevr-10k", "clevr-1k") for told in (True, False)
    ]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("vcml-referring", Options(learner="mac"), 'no learner "mac"'),
        ("vcml-few-shot", Options(measure="box"), "does not take --measure"),
        ("vcml-biased", Options(encoder="resnet18"), "does not take --encoder"),
        ("vcml-few-shot", Options(), "Check the data folder"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, name, options, message):
    with pytest.raises(BlicketError, match=message):
        evaluate(name, tmp_path, None, "test", 0, options)
