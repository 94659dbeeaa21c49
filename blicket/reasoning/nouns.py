"""The nouns that an answer may name, and the embeddings that speak for or against a word.

These depend only on the knowledge base, so `KnownWords.cached` keeps them.
"""

from collections.abc import Hashable, Sequence

from torch import Tensor

from blicket.engine.words import NOUNS
from blicket.grammar import open_words
from blicket.grammar.open_phrases import tables
from blicket.learners.known import KnownWords
from blicket.ontology.descriptions import defined_kinds
from blicket.ontology.embeddings import Embedding
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase

NO_FURTHER = "\0"  # no word can be spelt with it


def no_further(hypernym: str, noun: str) -> str:
    """The word for what the noun names and none of its kinds does, as one of the hypernym's kinds."""
    return f"{NO_FURTHER}{hypernym}{NO_FURTHER}{noun}"


def bare(name: str) -> str:
    return name.rpartition(NO_FURTHER)[2]


def own_forms(knowledge: KnowledgeBase, known: KnownWords, nouns: Sequence[str]) -> Tensor:
    """[nouns, width]: each one's taught embedding, else its bundled one, or zeros for a function."""
    concepts = [known.cached(number_of, knowledge, bare(noun)) for noun in nouns]
    owns = [[row for row in known.embeddings_of(concept) if row.concept == concept] for concept in concepts]
    taught = [max(own, key=lambda row: row.origin is Origin.TAUGHT, default=None) for own in owns]
    vectors = known.vectors([row or known.embeddings[0] for row in taught])
    return vectors * vectors.new_tensor([row is not None for row in taught])[:, None]


def nouns_under(knowledge: KnowledgeBase, known: KnownWords, hypernym: str) -> list[str]:
    """Those that have an embedding of their own."""
    if hypernym == NOUNS:
        nouns = {embedding.concept for embedding in known.embeddings} - known.graph.adjectives
        if knowledge.open_vocabulary():  # "empty" is a value of no attribute
            nouns = {
                one for one in nouns if one in known.taught or open_words.word_class(knowledge.name(one)) == "noun"
            }
    else:
        concept = number_of(knowledge, hypernym)
        nouns = {embedding.concept for embedding in known.embeddings_of(concept)}
        nouns = (nouns | knowledge.functions().keys() & defined_kinds(knowledge, concept)) - {concept}
        if knowledge.open_vocabulary() and nouns.isdisjoint(known.taught):
            nouns |= {number_of(knowledge, kind) for kind in tables().kinds.get(hypernym, ())}
            if nouns and hypernym not in tables().kinds and open_words.broader(hypernym):
                nouns.add(concept)  # most animals are listed, but a bus need not be a school bus
    return [*map(knowledge.name, sorted(nouns))]


def number_of(knowledge: KnowledgeBase, name: str) -> int:
    return knowledge.concept(knowledge.resolve(name))


def evidence(knowledge: KnowledgeBase, known: KnownWords, word: str) -> list[tuple[Hashable, Embedding, bool]]:
    """A word's embeddings, each with a key, and whether it speaks against the word.

    Whatever is a kind of a noun counts for it, so a genus is never less likely than its species. It counts against the
    noun's `NO_FURTHER`.
    """
    name = bare(word)
    noun = known.cached(number_of, knowledge, name)
    return [
        ((*embedding[:2], hash(embedding.vector.tobytes())), embedding, name != word and embedding.concept != noun)
        for embedding in known.embeddings_of(noun)
    ]
