"""Which of our concepts each of a colleague's stands for."""

from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase


class Counterparts:
    """It keeps no number of ours, since a savepoint may take a concept back. Callers hold both transactions."""

    def __init__(self, ours: KnowledgeBase, theirs: KnowledgeBase) -> None:
        self._ours, self._theirs = ours, theirs
        self._forgotten = {*map(fold, ours.history.texts(Origin.FORGOTTEN))}
        self.kept_apart: dict[int, str] = {}
        """The words that could not be matched though their name is known here."""

    def find(self, concept: int) -> int | None:
        """By an IRI, or else by a name that can only mean one word on either side."""
        known = [found for iri in self._iris(concept) if (found := self._ours.with_iri(iri))]
        found = known[0] if known else self._namesake(concept)
        if found and (role := self._ours.role(found)) is not self._theirs.role(concept):
            raise BlicketError(f'"{self._ours.name(found)}" is {role.with_article} here.')
        return found

    def adopt(self, concept: int, event: int) -> int:
        """Its counterpart, which is made if there is none. A taught or bundled one from now on has its IRIs too."""
        ours, theirs = self._ours, self._theirs
        name, is_bundled = theirs.labels_of(concept)[0], theirs.is_bundled(concept)
        # Each file mints its own IRIs for bundled words. One on a term from an ontology would outlast its labels.
        if (found := self.find(concept)) and (is_bundled or _is_only_imported(ours, found)):
            return found
        if not found:
            if is_bundled and fold(name) in self._forgotten and not theirs.embeddings(concept, Origin.TAUGHT):
                raise BlicketError(f'"{name}" was forgotten here.')
            is_taken = bool(ours.labelled(fold(name)))
            found = ours.add_concept(theirs.role(concept))
            ours.add_label(found, name, event)
            if is_taken:
                self.kept_apart[concept] = f'Their "{name}" is kept apart from what has that name here. Rename one.'
        for iri in self._iris(concept):
            if not ours.with_iri(iri):
                ours.add_iri(found, iri, event)
        return found

    def _iris(self, concept: int) -> list[str]:
        others = self._theirs.database.column("SELECT iri FROM term WHERE concept = ? ORDER BY rowid", concept)
        return [*dict.fromkeys([self._theirs.iri(concept), *others])]

    def _namesake(self, concept: int) -> int | None:
        """A model's own name goes first, since its words may have been renamed on either side."""
        ours, theirs = self._ours, self._theirs
        sql = """SELECT label.text FROM label JOIN event ON event.id = event WHERE concept = ?
                 ORDER BY origin != 'bundled', label.id"""
        for name in theirs.database.column(sql, concept):
            candidates = [ours.concept(word.name) for word in ours.matches(name, inflect=False)]
            if theirs.is_bundled(concept) and len(bundled := [*filter(ours.is_bundled, candidates)]) == 1:
                return bundled[0]
            if len(candidates) == 1 == len(theirs.matches(name, inflect=False)) and self._is_free(concept, *candidates):
                return candidates[0]
        return None

    def _is_free(self, concept: int, candidate: int) -> bool:
        """Two imported terms with one label stay two concepts, and so do two words that they tell apart."""
        iris = self._ours.database.column("SELECT iri FROM term WHERE concept = ?", candidate)
        is_another = any(map(self._theirs.with_iri, iris))
        return not is_another and not (self._theirs.is_imported(concept) and self._ours.is_imported(candidate))


def _is_only_imported(knowledge: KnowledgeBase, concept: int) -> bool:
    sql = "SELECT DISTINCT origin FROM term JOIN event ON event.id = event WHERE concept = ?"
    return knowledge.database.column(sql, concept) == [Origin.IMPORTED]
