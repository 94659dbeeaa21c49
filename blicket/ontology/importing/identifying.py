"""Telling which imported source a file revises, by what it holds and where it is. In doubt, the user must say.

Terms are compared by their IRIs, and a table's by their names. A path also counts relative to the knowledge base.

- At a source's path, a file is a revision if it has that source's ontology IRI, its namespace, or half of its terms or
  names. Otherwise it is in doubt.
- Elsewhere, it is a revision if it has most of a source's terms and the same ontology IRI. If the source's file is
  gone, the same file name or nearly all of its terms will do in place of the IRI.
- It is a copy if it states exactly what a source does, and in doubt if it gives parents to many of the same terms.
- It is separate if it declares another ontology IRI than a file that still exists, or only extends that file.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Set
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from blicket.common.saving import as_path, path_of_uri
from blicket.errors import BlicketError
from blicket.ontology.importing.interpreting import Ontology
from blicket.ontology.importing.placing import MINTED_PREFIX
from blicket.ontology.importing.revising import Row, stored_ontology
from blicket.ontology.importing.table_ids import TABLE_PREFIX
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.reading.terms import NAME_PREFIX
from blicket.ontology.reading.wordnet import nouns_in
from blicket.ontology.sources import Source, file_name

LOCAL_PREFIXES = (TABLE_PREFIX, NAME_PREFIX, "file:")  # such an IRI depends on the file, so the name counts
SAMPLED_TERMS, COMPARED_SOURCES = 100, 5
MOST_SHRINKING = 20  # a source with so many times the file's terms is not read to compare the two
NEARLY_ALL = 0.9


class Verdict(Enum):
    REVISION, COPY, DOUBT, SEPARATE = auto(), auto(), auto(), auto()


class Outline:
    """What an ontology holds, in a form that does not depend on its file's name."""

    def __init__(self, ontology: Ontology) -> None:
        self.ontology = ontology

    def term(self, iri: str) -> str:
        labels = self.ontology.labels
        return labels[iri][0].key if iri.startswith(LOCAL_PREFIXES) and iri in labels else iri

    @cached_property
    def terms(self) -> set[str]:
        return {*map(self.term, self.ontology.labels)}

    @cached_property
    def names(self) -> set[str]:
        return {label.key for labels in self.ontology.labels.values() for label in labels}

    @cached_property
    def placed(self) -> set[tuple[str, str]]:
        """The terms that it gives a parent or a whole. An extension only refers to the terms of its base."""
        kinds = {(self.term(fact[0]), "kind") for fact in self.ontology.facts}
        return kinds | {(self.term(link[0]), link[1]) for link in self.ontology.links}

    @cached_property
    def statements(self) -> set[Row]:
        ontology, term = self.ontology, self.term
        labels = {(term(iri), label.text) for iri, labels in ontology.labels.items() for label in labels}
        # A kind of a known attribute is stored as its value.
        facts = {(term(one), "fact", term(other)) for one, _, other in ontology.facts}
        links = {(term(one), how, term(other), *rest) for one, how, other, *rest in ontology.links}
        rules = (("rule", text) for text in ontology.rules)
        return {*labels, *facts, *links, *ontology.alignments, *ontology.definitions.items(), *rules}

    @cached_property
    def namespace(self) -> str | None:
        """The commonest among the IRIs that the file itself gives."""
        iris = (iri for iri in self.ontology.labels if not iri.startswith(LOCAL_PREFIXES))
        counts = Counter(iri[: max(map(iri.rfind, "/#:_"))] for iri in iris)
        return max(counts, key=counts.__getitem__, default=None)

    def has(self, prefix: str) -> bool:
        return any(iri.startswith(prefix) for iri in self.ontology.labels)


class Comparison:
    """A file beside a source that was imported before."""

    def __init__(self, knowledge: KnowledgeBase, new: Outline, source: Source) -> None:
        self.source, self.new, self.old = source, new, Outline(stored_ontology(knowledge, source))
        self.has_same_iri = source.iri == new.ontology.iri
        self.has_other_iri = bool(source.iri and new.ontology.iri) and not self.has_same_iri

    def may_be_revision(self) -> bool:
        """It takes little, for a file at the source's own path."""
        new, old = self.new, self.old
        if self.has_same_iri or _overlap(new.terms, old.terms) or _overlap(new.names, old.names):
            return True
        return not self.has_other_iri and new.namespace is not None and new.namespace == old.namespace

    def verdict(self, exists: bool) -> Verdict:
        """For a file at another path. `exists` tells whether the source's file is still in its place."""
        new, old, shared = self.new, self.old, len(self.new.terms & self.old.terms)
        is_namesake = self.has_same_iri or file_name(self.source.uri) == file_name(new.ontology.source)
        is_flat = not (new.placed or old.placed)  # as files of translations or of matches are
        is_export = new.has(MINTED_PREFIX)  # it repeats other sources, and revises none of them
        if not shared or is_export != old.has(MINTED_PREFIX) or not (is_flat or new.placed & old.placed):
            return Verdict.SEPARATE
        larger = max(len(new.terms), len(old.terms))
        overlaps = _overlap(new.terms, old.terms) and _overlap(new.placed, old.placed)
        is_alike = overlaps and 2 * shared > larger
        may_replace = overlaps and _overlap(new.names, old.names) and not self.has_other_iri

        if not exists:
            has_lost_little = shared == len(old.terms) or shared >= NEARLY_ALL * larger
            if may_replace and (self.has_same_iri or (is_alike and (is_namesake or (has_lost_little and not is_flat)))):
                return Verdict.REVISION
            return Verdict.DOUBT if overlaps or is_namesake else Verdict.SEPARATE
        if new.terms == old.terms and new.statements == old.statements:
            return Verdict.COPY
        if is_flat or self.has_other_iri:
            return Verdict.SEPARATE
        if may_replace and is_alike and self.has_same_iri:
            return Verdict.REVISION
        # A module shares its terms with the whole. A table with ids would have them all a second time.
        is_doubtful = is_alike or (overlaps and (is_namesake or new.has(TABLE_PREFIX) or old.has(TABLE_PREFIX)))
        return Verdict.DOUBT if is_doubtful else Verdict.SEPARATE


def _overlap(one: Set[object], other: Set[object]) -> bool:
    """Whether at least half of the smaller set is in the other."""
    return 2 * len(one & other) >= min(len(one), len(other))


class Identity(NamedTuple):
    revised: tuple[Comparison, ...] = ()
    """There are two only if the user says that a known file replaces another."""
    original: Comparison | None = None
    """The source of which it is a copy."""


def identify(
    knowledge: KnowledgeBase, ontology: Ontology, replaces: str | os.PathLike[str] | None, separate: bool
) -> Identity:
    if replaces is not None and separate:
        raise BlicketError("A file either replaces another or is separate. Give one of --replaces and --separate.")
    sources, new = knowledge.sources, Outline(ontology)
    path = sources.relative_path(ontology.source)
    ever_here = [Comparison(knowledge, new, source) for source in sources.ever_at(ontology.source, path)]
    here = [each for each in ever_here if _is_at(each.source, ontology.source, path)]
    own = _best([each for each in here if each.may_be_revision()])
    if replaces is not None:
        if not (named := _imported_from(knowledge, replaces)):
            raise BlicketError(f"Nothing here was imported from {replaces}. `blicket history` lists the imports.")
        if own and own.source in named:
            return Identity((own,))
        return Identity(tuple(filter(None, [Comparison(knowledge, new, named[0]), own])))
    if own:
        return Identity((own,))
    if here and not separate:
        raise _in_doubt(ontology, f"has little in common with what was imported from {_shown(here[0].source)}", here)

    verdicts: dict[Verdict, list[Comparison]] = {verdict: [] for verdict in Verdict}
    for each in _similar(knowledge, new):
        verdicts[each.verdict(sources.exists(each.source))].append(each)
    moved, copied = verdicts[Verdict.REVISION], verdicts[Verdict.COPY]
    if len(moved) == 1 and not separate:
        return Identity((moved[0],))
    if not (separate or copied) and (doubts := moved + verdicts[Verdict.DOUBT]):
        shared, terms = len(new.terms & doubts[0].old.terms), len(new.terms)
        raise _in_doubt(ontology, f"shares {shared:,} of its {terms:,} terms with {_shown(doubts[0].source)}", doubts)
    return Identity(original=next(iter(copied), None))


def counterpart(ours: KnowledgeBase, theirs: KnowledgeBase, ontology: Ontology) -> Comparison | None:
    """Our version of a source of theirs. No user can be asked, so one that is in doubt is separate."""
    new = Outline(ontology)
    here = (Comparison(ours, new, source) for source in ours.sources.ever_at(ontology.source))
    if own := _best([each for each in here if each.may_be_revision()]):
        return own
    versions = [each for each in _similar(ours, new) if each.verdict(exists=False) is Verdict.REVISION]
    # Two sources that they keep apart stay apart.
    return _best([each for each in versions if not theirs.sources.ever_at(each.source.uri)])


def moved_source(knowledge: KnowledgeBase, ontology: Ontology) -> Source | None:
    """The one source whose file is gone, and which this file would replace."""
    gone = (each for each in _similar(knowledge, Outline(ontology)) if not knowledge.sources.exists(each.source))
    moved = [each.source for each in gone if each.verdict(exists=False) is Verdict.REVISION]
    return moved[0] if len(moved) == 1 else None


def source_at(knowledge: KnowledgeBase, file: str | os.PathLike[str]) -> Source | None:
    """The source that a user names by its file or its URI. Raises if that file has been replaced by another."""
    named, uri = _imported_from(knowledge, file), _uri(file)
    path = knowledge.sources.relative_path(uri)
    if current := [source for source in named if _is_at(source, uri, path)]:
        return current[0]
    if named:
        raise BlicketError(f"{_shown(named[0])} has taken the place of {file}. To drop what it states, name that file.")
    return None


def _imported_from(knowledge: KnowledgeBase, file: str | os.PathLike[str]) -> list[Source]:
    sources, uri = knowledge.sources, _uri(file)
    named = sources.ever_at(uri, sources.relative_path(uri))
    return [source for source in named if sources.states_anything(source.number)]


def _uri(file: str | os.PathLike[str]) -> str:
    if isinstance(file, str) and file.startswith("file:/"):
        return file
    return nouns_in(as_path(file)).resolve().as_uri()


def _is_at(source: Source, uri: str, path: str) -> bool:
    return source.uri == uri or (path != "" and source.path == path)


def _similar(knowledge: KnowledgeBase, new: Outline) -> Iterator[Comparison]:
    """The few sources that have most of a sample of its terms."""
    ontology, sources = new.ontology, knowledge.sources
    sample = [*ontology.labels][:: 1 + len(ontology.labels) // SAMPLED_TERMS]
    keys = {new.term(iri) for iri in sample if iri.startswith(LOCAL_PREFIXES)}
    iris = [iri for iri in sample if not iri.startswith(LOCAL_PREFIXES)]
    for number, _ in sources.sharing(ontology.iri or "", iris, sorted(keys)).most_common(COMPARED_SOURCES):
        if not sources.has_more_terms(number, MOST_SHRINKING * len(ontology.labels)):
            yield Comparison(knowledge, new, sources.numbered(number))


def _best(comparisons: Collection[Comparison]) -> Comparison | None:
    if len(comparisons) <= 1:
        return next(iter(comparisons), None)
    return max(comparisons, key=lambda each: (len(each.new.terms & each.old.terms), -len(each.old.terms)))


def _in_doubt(ontology: Ontology, why: str, doubts: list[Comparison]) -> BlicketError:
    return BlicketError(
        f'{path_of_uri(ontology.source)} {why}. To take its place, add --replaces "{_shown(doubts[0].source)}". '
        "To keep both, add --separate. Nothing was changed."
    )


def _shown(source: Source) -> str:
    return str(path_of_uri(source.uri))
