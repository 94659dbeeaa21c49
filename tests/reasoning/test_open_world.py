"""What is not stated is predicted or unknown, and a stated no has a fact that rules it out."""

import pytest

from blicket import BlicketError, Reasoner

TAXONOMY = """
@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
:Felidae rdfs:subClassOf :Carnivora . :Canidae rdfs:subClassOf :Carnivora . :Hunter rdfs:subClassOf :Carnivora .
:Lynx rdfs:subClassOf :Felidae . :Puma rdfs:subClassOf :Felidae . :Vulpes rdfs:subClassOf :Canidae .
:bike rdfs:subClassOf :vehicle . :bicycle rdfs:subClassOf :vehicle .
:boat rdfs:subClassOf :vehicle ; owl:disjointWith :bicycle .
"""
LESSONS = (
    "A dax is a kind of bird. A fep is a kind of pet. A bird is a kind of animal. A pet is a kind of animal. "
    "A wug is a kind of Lynx. A wug is a kind of singer. Ursidae is a kind of Carnivora. "
    "A zib has a crest. A toma has no crest. A train has a wagon. A wagon is a kind of carrier. "
    "Teal is a color. Matt and glossy describe the same property."
)


@pytest.fixture
def words(tmp_path):
    (tmp_path / "taxonomy.ttl").write_text(TAXONOMY)
    with Reasoner.open(":memory:", "tabletop") as reasoner:
        reasoner.import_ontology(tmp_path / "taxonomy.ttl")
        reasoner.teach(LESSONS)
        yield reasoner


def verdicts(reasoner, questions):
    return {question: ((answer := reasoner.ask(question)).value, answer.source) for question in questions}


def test_the_lack_of_a_fact_settles_nothing(words):
    questions = [
        "Is a dax a kind of pet?",
        "Is a bird a kind of pet?",
        "Is dax a synonym of fep?",
        "Is bird a synonym of pet?",
        "Is teal a kind of blue?",
        "Do glossy and teal describe the same property?",
        "Is a train a part of a carrier?",
        "Is a wug a kind of Ursidae?",  # another source's family may overlap with this one's
    ]
    assert verdicts(words, questions) == dict.fromkeys(questions, (None, None))


def test_what_one_ontology_leaves_unlinked_is_only_unlikely(words):
    questions = ["Is bike a synonym of bicycle?", "Is a bike a kind of boat?", "Is a wug a kind of Hunter?"]
    assert verdicts(words, questions) == dict.fromkeys(questions, (False, "predicted"))
    assert words.ask(questions[0]).probability == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("question", "fact"),
    [
        ("Is a bicycle a kind of boat?", '"bicycle" is disjoint with "boat"'),
        ("Is a wug a kind of Vulpes?", '"Felidae" and "Canidae" are two taxa of one rank'),
        ("Is Lynx a synonym of Puma?", '"Lynx" and "Puma" are two taxa of one rank'),
        ("Is a singer a kind of Puma?", '"wug" is a kind of "singer"'),
        ("Is a zib a kind of toma?", '"crest" is not a part of "toma"'),
        ("Is wagon a synonym of train?", '"wagon" is a part of "train"'),
        ("Is an animal a kind of dax?", '"dax" is a kind of "bird"'),
        ("Is teal a shape?", '"teal" is a value of "color"'),
        ("Is a cube a kind of sphere?", '"cube" is a value of "shape"'),
    ],
)
def test_a_stated_no_names_what_rules_it_out(words, question, fact):
    answer = words.ask(question)
    assert (answer.value, answer.source, answer.probability) == (False, "stated", 1)
    assert fact in answer.facts


@pytest.mark.parametrize("pair", ["bike bicycle", "dax fep", "bird pet", "Lynx Puma", "red blue", "glossy teal"])
def test_a_synonym_may_be_stated_and_undone(words, pair):
    question = "Is {} a synonym of {}?".format(*pair.split())
    before = words.ask(question)
    words.teach("{} is a synonym of {}.".format(*pair.split()))
    assert verdicts(words, [question]) == {question: (True, "stated")}
    assert words.check() == []
    words.undo()
    assert words.ask(question) == before


def test_a_synonym_of_disjoint_classes_is_a_contradiction(words):
    with pytest.raises(BlicketError, match="disjoint"):
        words.teach("Boat is a synonym of bicycle.")


def test_the_words_of_photographs_may_overlap():
    with Reasoner.open(":memory:", "photos") as photos:
        questions = ["Is a man a kind of skier?", "Is road a synonym of street?", "Is a cat a kind of dog?"]
        assert verdicts(photos, questions) == dict.fromkeys(questions, (False, "predicted"))
        photos.teach("Road is a synonym of street. Mug is a synonym of cup.")  # the model makes a mug a kind of cup
        assert photos.ask("Is cup a synonym of mug?").value is True
        assert photos.check() == []
