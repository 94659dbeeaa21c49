from pathlib import Path

import pytest

from blicket.grammar.open_words import broader, word_class
from blicket.models.folder import ModelFolder
from blicket.ontology.facts import Relation
from blicket.ontology.knowledge import KnowledgeBase
from blicket.research.everyday import everyday_words

WORDNET = Path("/usr/share/wordnet")
pytestmark = pytest.mark.skipif(not WORDNET.is_dir(), reason="needs Debian's wordnet-base")


@pytest.fixture(scope="module")
def everyday():
    return everyday_words(WORDNET)


def test_each_label_names_one_word(everyday):
    labels = [label for word, synonyms in everyday.words.items() for label in (word, *synonyms)]
    assert len(labels) == len(set(labels))
    assert {word for fact in everyday.facts for word in fact[::2]} | everyday.phrases.keys() <= everyday.words.keys()


def test_the_bundled_words_and_the_detectors_classes_are_known(everyday):
    knowledge = KnowledgeBase(None)
    with knowledge.transaction(write=True):
        ModelFolder(everyday.settings, b"", everyday.words, everyday.facts, {}).install(knowledge, "everyday")
        assert [word for word in ModelFolder.read("photos").words if not knowledge.find(word)] == []
        assert [knowledge.require(word) for word in ("people", "bikes", "sofa")] == ["person", "bicycle", "couch"]
    assert len(set(everyday.classes.values()) & everyday.words.keys()) == 80
    assert everyday.classes["orange"] == "orange fruit"


def test_the_lexicon_was_built_from_this_table(everyday):
    for kind, relation, other in everyday.facts:
        assert word_class(kind)
        assert relation is not Relation.KIND_OF or broader(kind)[0] == other, kind
