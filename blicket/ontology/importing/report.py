"""The report of an import: what it took, what it left out, and what it did to the known words."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from blicket.common.saving import path_of_uri
from blicket.common.serializing import Serializable
from blicket.common.tables import counted
from blicket.grammar.statements import KindOf
from blicket.ontology.definitions import shortened
from blicket.ontology.importing.revising import Row
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.sources import Source


@dataclass(frozen=True)
class ImportReport(Serializable):
    terms: int
    """How many the file names, without the obsolete ones."""
    new_concepts: int
    matched_concepts: int
    """Terms that were attached, by their labels, to words already bundled or taught."""
    new_links: int
    """Links of the hierarchy that were not known."""
    skipped_links: int
    """Links to anonymous classes, such as OWL restrictions, and values that fit no attribute."""
    format: str = ""
    changed: bool = False
    taken: dict[str, int] = field(default_factory=dict)
    """How many labels, links, parts and so on the file states, new or not."""
    removed_concepts: int = 0
    """Those that only the file's earlier version named."""
    removed_links: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    """How often each thing was skipped, by a phrase that says what and why."""
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        changes = {
            "new concepts": self.new_concepts,
            "terms attached to known words": self.matched_concepts,
            "new links": self.new_links,
            "concepts removed, which the file no longer names": self.removed_concepts,
            "links removed, which the file no longer states": self.removed_links,
        }
        lines = [f"Read {counted(self.terms, 'term')} ({self.format})."]
        for title, counts in (("Taken", self.taken), ("Changed", changes), ("Left out", self.left_out)):
            rows = [f"  {what.replace('_', ' ')}: {count:,}" for what, count in counts.items() if count]
            lines += [f"{title}:", *rows] if rows else []
        lines += self.notes
        if not self.changed:
            lines.append("Nothing was changed: all of it was known.")
        return "\n".join(lines)


def kept_words(knowledge: KnowledgeBase, concepts: Collection[int]) -> Iterator[str]:
    if names := [knowledge.labels_of(concept)[0] for concept in concepts]:
        yield f"No longer in the file, but kept for what else is known of them: {_listed(names)}."


def shared_names(names: Collection[str]) -> Iterator[str]:
    if names:
        yield (
            f"These known words fit no single term, so their names now stand for several concepts: {_listed(names)}. "
            "A sentence that uses one is told how to choose."
        )


def homonyms(names: Collection[str]) -> Iterator[str]:
    if names:
        yield (
            f"Another file has these names under other parents, so they are kept apart: {_listed(names)}. To join two, "
            'teach: "IRI" is a synonym of "IRI".'
        )


def namesakes(names: Collection[str]) -> Iterator[str]:
    if names:
        yield (
            f"Another file has these names under other IRIs, so each stands for several concepts: {_listed(names)}. "
            'To join two, teach: "IRI" is a synonym of "IRI".'
        )


def overruled_facts(knowledge: KnowledgeBase, links: Collection[Row]) -> Iterator[str]:
    if facts := sorted(str(KindOf(*map(knowledge.name, link))) for link in links):
        yield f"The file contradicts these facts of the model, which were dropped: {shortened(facts, '; ')}."


def closing_parts(parts: Collection[tuple[str, str]]) -> Iterator[str]:
    facts = shortened([f'"{part}" is a part of "{whole}"' for part, whole in parts], "; ")
    yield f"A kind inherits its parts, so these would close a cycle, and are left out: {facts}."


def withdrawn_denials(facts: Collection[str]) -> Iterator[str]:
    if facts:
        yield f"The file contradicts counter-examples, which were dropped: {shortened(sorted({*facts}), '; ')}."


def replaced_files(sources: Iterable[Source], uri: str) -> Iterator[str]:
    for source in sources:
        if source.uri != uri:
            yield f"It takes the place of {path_of_uri(source.uri)}."


def copied_file(source: Source) -> str:
    return (
        f"It is a copy of {path_of_uri(source.uri)}. What either states stays until both are revised, "
        "or one is dropped with `blicket forget --import FILE`."
    )


def _listed(names: Collection[str]) -> str:
    return shortened(sorted(f'"{name}"' for name in names), ", ")
