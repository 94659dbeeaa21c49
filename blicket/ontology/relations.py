"""The relations that were taught from examples, as words."""

from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary, Word
from blicket.ontology.knowledge import KnowledgeBase


def converse(relation: str) -> str:
    return f"{relation} reversed"


class WithTaughtRelations(Lexicon):
    """Like a model's own, they take no name from a concept. Use it within one transaction."""

    def __init__(self, beneath: Vocabulary, knowledge: KnowledgeBase) -> None:
        super().__init__(beneath)
        self._learned = dict(beneath.learned_relations())
        self._taught = [name for name in knowledge.examples.relations() if name not in self._learned]
        self.add_learned((), {name: converse(name) for name in self._taught})

    def labelled(self, key: str) -> list[tuple[str, Word]]:
        """A single word has no label. It is a relation where a sentence has no other reading."""
        found = super().labelled(key)
        if not found and " " in key and key in self._taught:
            return [(key, Word(key, Role.RELATION))]
        return found

    def begins(self, word: str) -> bool:
        return super().begins(word) or any(name.startswith(f"{word} ") for name in self._taught)
