"""The one class that most users need. It checks its arguments, and forwards to functions over one `State`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from blicket.collection.open_indexes import OpenIndexes
from blicket.common.lazy import lazy_imports
from blicket.common.saving import as_path, protect
from blicket.errors import BlicketError
from blicket.grammar.programs import Program
from blicket.models.folder import model_name
from blicket.models.parts import OwnParts
from blicket.ontology.protecting import protect_sources
from blicket.reasoning.functions import checked_functions
from blicket.reasoning.state import Parts, State

with lazy_imports(__name__):
    from blicket.collection import (
        counting,
        finding,
        folder_classifying,
        folder_lessons,
        indexing,
        label_lessons,
        mark_lessons,
    )
    from blicket.grammar import index_questions, tokens
    from blicket.ontology import rule_book
    from blicket.ontology.views import (
        details,
        exporting,
        listing,
        networkx_graph,
        rdf_store,
        results,
        snapshot,
        sparql,
        workers,
    )
    from blicket.reasoning import ask, rule_lessons, suggesting, teach
    from blicket.upkeep import changes, checking, copies, upgrading

if TYPE_CHECKING:
    import networkx as nx
    import rdflib
    import torch

    from blicket.answers.answer import Answer, Lesson, Reading, Suggestions, Tuning
    from blicket.collection.classification import Classification
    from blicket.collection.corrections import Label, LabelLesson
    from blicket.collection.labels import Labels
    from blicket.collection.reports import Findings, FolderLesson, IndexedFolder, IndexReport, Progress
    from blicket.collection.store import Store
    from blicket.engine.measures import Measure
    from blicket.engine.scene import PictureScene, Scene
    from blicket.grammar.rules import Rule
    from blicket.learners import Learner
    from blicket.ontology.history import Event
    from blicket.ontology.importing.report import ImportReport
    from blicket.ontology.knowledge import Concept
    from blicket.ontology.views.query_result import QueryResult
    from blicket.perception import Detector, EncoderLike
    from blicket.perception.pictures import Boxes, Picture
    from blicket.upkeep.outcomes import Merge, Relearning

QUERY_SECONDS = 30.0

AnyPath = str | os.PathLike[str]


class _Default(int):
    """A default that can be told from the same number, passed by the caller."""


DEFAULT_LIMIT = _Default(20)


class Reasoner:
    """A knowledge base and its model. Make one with `open`. Threads may share it.

    Each change is on disk when its call returns. Wrong input raises a `BlicketError`, and changes nothing.
    A picture is a path, bytes, an open binary file, a PIL image, an array or a tensor.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self._indexes = OpenIndexes(state)
        self._has_queried = False

    @classmethod
    def open(
        cls,
        path: AnyPath,
        model: AnyPath | None = None,
        device: str | torch.device | None = None,
        *,
        read_only: bool = False,
        parser: str = "auto",
        parser_file: AnyPath | None = None,
        detector: AnyPath | Detector | None = None,
        encoder: EncoderLike | None = None,
        measure: str | Measure | type[Measure] | None = None,
        learner: str | Learner | type[Learner] | None = None,
        concept_functions: Mapping[str, Callable[..., Any]] | None = None,
        relation_functions: Mapping[str, Callable[..., Any]] | None = None,
    ) -> Self:
        """Open a knowledge base, or create it.

        The file stores the names of your own parts and never their code, so pass them each time.

        Args:
            path: Its file, or ":memory:" for one that has no file and lasts until `close`.
            model: For a new one: "photos" (the default), "birds", "tabletop", or a folder from `blicket train`.
            device: A torch device. The default is BLICKET_DEVICE, else a GPU if one works, else the CPU.
            read_only: Refuse every change to the file and its indexes, with `ReadOnly`. The file must exist.
            parser: "grammar", "neural", or "auto" to try the grammar first.
            parser_file: A neural parser that `tune_parser` wrote.
            detector: Replaces the model's own: "detr", "proposals", "detr+proposals",
                a file of Mask R-CNN's weights, or a `Detector`.
            encoder: Has a `name`, and `encoder(image, boxes)` gives features [boxes, dim]. With it, a new
                knowledge base starts with no words.
            measure: A `blicket.engine.Measure`, its class, or a built-in one's name.
            learner: Has `predict(examples, graph)`. With it or a measure, the model's words are known by name
                alone until they are taught.
            concept_functions: Words that are computed. Each takes boxes [n, 4] and gives n bools or probabilities.
            relation_functions: Likewise, each from two tables of boxes: "left" would say if the first is left.

        Example:
            with blicket.Reasoner.open("birds.kb", "birds") as reasoner:
                reasoner.teach("This is a vireo.", "vireo.jpg")
        """
        parts = Parts.checked(
            device=device,
            parser=parser,
            parser_file=parser_file,
            detector=detector,
            own=OwnParts.checked(encoder, measure, learner),
            functions=checked_functions(concept_functions, relation_functions),
        )
        state = State.open(path, model, parts, read_only)
        state.knowledge.database.problems = lambda: checking.problems(state.knowledge)
        upgrading.advise_once(state.knowledge)
        with suppress(BlicketError):  # a damaged file must still open, for `check`
            protect_sources(state.knowledge)
        return cls(state)

    def close(self) -> None:
        """Close the knowledge base, and delete any temporary indexes. Leaving a `with` block does the same.

        Example:
            reasoner.close()
        """
        self._state.knowledge.database.close()
        self._indexes.close()
        if self._has_queried:
            workers.release(self._state.knowledge.database)

    @property
    def _store(self) -> Store:
        return self._indexes.store()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # ---- Teaching and asking

    def see(self, image: Picture, boxes: Boxes | None = None) -> PictureScene:
        """Find and encode a picture's objects, once for any number of lessons and questions.

        Args:
            image: The picture. An indexed file is not seen again.
            boxes: The objects, each (x0, y0, x1, y1) in the upright picture's pixels, in place of the detector's.

        Example:
            scene = reasoner.see("tray.jpg", boxes=[(10, 20, 110, 220)])
        """
        indexed = self._indexes.seen(image) if boxes is None else None
        return self._state.see(image, boxes) if indexed is None else indexed

    def teach(self, text: str, *pictures: Picture | Scene) -> Lesson:
        """Learn from a lesson, all of it or nothing.

        Args:
            text: One or more sentences, each of which speaks of every picture.
            pictures: Pictures, or scenes from `see`. A lesson about words alone needs none.

        Example:
            reasoner.teach("This is a wug. A wug is a kind of bird.", "wug.jpg").new_words
        """
        self._state.check_writable()
        return teach.teach_text(self._state, text, pictures, self._indexes.seen)

    def add_rules(self, text: str, scene: Scene | None = None, *, replace: bool = False) -> Lesson:
        """Store Datalog rules, all or none. Their heads are words at once.

        Args:
            text: The rules, which are checked together with the stored ones.
            scene: A scene of facts, whose words they may use too.
            replace: Drop the earlier rules of these heads.

        Example:
            reasoner.add_rules("pet(X) :- dog(X), person(Y), near(X, Y).")
        """
        self._state.check_writable()
        return rule_lessons.add_rules(self._state, text, scene, replace)

    def rules(self) -> list[Rule]:
        """List the stored rules in today's names, the oldest first.

        Example:
            print(*reasoner.rules(), sep="\\n")
        """
        with self._state.knowledge.transaction():
            return rule_book.listed_rules(self._state.knowledge)

    def ask(self, question: str | Program, picture: Picture | Scene | None = None) -> Answer:
        """Answer a question. Raises if the question or the picture cannot be read.

        Args:
            question: English, a `Program`, or a program's notation.
            picture: A picture or a scene. An indexed file is not seen again. A question about words needs none, and
                nor does one about all the indexed pictures: "How many pictures have a dog?".

        Example:
            answer = reasoner.ask("How many wugs are there?", "tray.jpg")
            print(answer.value, answer.probability)
        """
        if picture is None and (over_index := index_questions.index_question(question)):
            return counting.answer(self._state, self._store, over_index)
        (outcome,) = ask.ask_all(self._state, [(question, picture)], self._indexes.current)
        if isinstance(outcome, BlicketError):
            raise outcome
        return outcome

    def ask_many(self, pairs: Iterable[tuple[str | Program, Picture | Scene | None]]) -> list[Answer]:
        """Answer questions as a batch. One that fails has `value=None` and a `reason`.

        Args:
            pairs: Each is (question, picture), as `ask` takes them.

        Example:
            answers = reasoner.ask_many(("Is there a wug?", file) for file in ["a.jpg", "b.jpg"])
        """
        if not isinstance(pairs, Iterable):
            raise BlicketError("`ask_many` takes a list of pairs: (question, picture).")
        return counting.ask_many(self._state, self._indexes.store, pairs, self._indexes.current)

    def parse(self, text: str, picture: Picture | Scene | None = None) -> Reading:
        """Show what a text is taken to mean. Nothing is stored.

        Args:
            text: A question or a lesson.
            picture: What it is about. A picture is not looked at, and a scene of facts lends its words.

        Example:
            reasoner.parse("How many cubes are there?").program
        """
        if picture is None and (over_index := index_questions.index_question(text)) and over_index.search:
            return finding.search_reading(self._state, over_index.search)
        return ask.parse(self._state, text, picture)

    def suggest(self, name: str | None = None) -> Suggestions:
        """Rank a word's likely parents, siblings and duplicates. Nothing is stored.

        Args:
            name: The word. With none, the result lists the stated facts that the pictures contradict.

        Example:
            reasoner.teach(reasoner.suggest("wug").parents[0].lesson)
        """
        if name is not None:
            tokens.check_text(name)
        return suggesting.suggest(self._state, name)

    def tune_parser(
        self, answered: Iterable[tuple[str, bool | int | str, Picture | Scene | None]], out: AnyPath, seed: int = 0
    ) -> Tuning:
        """Train a copy of the neural parser from questions and their answers alone.

        Args:
            answered: Each is (question, answer, picture).
            out: The new file to write, which `open` takes as `parser_file`.
            seed: The seed of all random choices.

        Example:
            reasoner.tune_parser([("Count the blocks.", 3, "scene.png")], "parser.safetensors")
        """
        return ask.tune_parser(self._state, answered, as_path(out), seed)

    # ---- Many pictures

    def teach_folder(self, folder: AnyPath, *, progress: Progress | None = None) -> FolderLesson:
        """Learn a word from each subfolder, all or nothing.

        The example in each picture is its most prominent object. The model `photos` takes the whole picture instead,
        unless small things lie apart on a plain ground, or a detector is named.

        Args:
            folder: It has a subfolder of pictures for each word.
            progress: Called with the number of pictures done and the number in all.

        Example:
            reasoner.teach_folder("species").new_words
        """
        self._state.check_writable()
        return folder_lessons.teach_folder(self._state, as_path(folder), progress)

    def teach_labels(
        self, labels: Iterable[Label] | AnyPath, *, folder: AnyPath | None = None, progress: Progress | None = None
    ) -> LabelLesson:
        """Learn from labels, all or nothing. Each replaces the earlier ones that it contradicts.

        Args:
            labels: `Label`s, or a file of them: CSV or a workbook, such as a corrected result, or COCO.
            folder: Where the file's pictures are, if they are not where it says or beside it.
            progress: Called with the number of pictures done and the number in all.

        Example:
            reasoner.teach_labels([blicket.Label("a.jpg", "lime", is_not="lemon")]).examples
        """
        self._state.check_writable()
        if isinstance(labels, str | os.PathLike):
            file, folder = as_path(labels), None if folder is None else as_path(folder)
            return label_lessons.teach_file(self._state, self._indexes.scenes(), file, folder, progress)
        if not isinstance(labels, Iterable) or folder is not None:
            raise BlicketError("`teach_labels` takes a list of `Label`s, or a file and the folder of its pictures.")
        return label_lessons.teach_labels(self._state, self._indexes.scenes(), labels, progress)

    def mark(
        self, search: str | Program, picture: Picture | PictureScene, right: bool, *, word: str | None = None
    ) -> LabelLesson:
        """Learn that a search's result is right or wrong. It replaces an earlier mark that it contradicts.

        Args:
            search: As it was given to `find`.
            picture: The result.
            right: If so, its best box is an example of the search's `words`. If not, all that made it match is a
                counter-example.
            word: The one of those words that the mark is about. A wrong result needs it if the search `needs_word`.

        Example:
            reasoner.mark("a wug", reasoner.find("a wug")[0].picture, right=False)
        """
        self._state.check_writable()
        if right not in (True, False):
            raise BlicketError(f"A mark is right (True) or wrong (False), and not {right!r:.80}.")
        if word is not None:
            tokens.check_text(word)
        return mark_lessons.mark(self._state, self._indexes.scenes(), search, picture, bool(right), word)

    def index(self, folder: AnyPath, *, scheduler: str | None = None, progress: Progress | None = None) -> IndexReport:
        """Encode a folder's new and changed pictures, for `find`. If it is stopped, what was done is kept.

        Args:
            folder: It holds pictures, at any depth.
            scheduler: The address of a Dask cluster, whose workers then do the encoding.
            progress: Called with the number of pictures done and the number in all.

        Example:
            reasoner.index("pictures").encoded
        """
        return indexing.index_folder(self._state, self._store, _real_path(folder), scheduler, progress)

    def indexes(self) -> list[IndexedFolder]:
        """List the folders that have an index.

        Example:
            [index.folder for index in reasoner.indexes() if index.stale]
        """
        return indexing.indexed_folders(self._store)

    def drop_index(self, folder: AnyPath) -> None:
        """Delete a folder's index, and none of its pictures.

        Args:
            folder: The indexed folder, which need not exist any more.

        Example:
            reasoner.drop_index("pictures")
        """
        if not self._store.drop(as_path(folder)):
            raise BlicketError(f"{folder} has no index. `blicket index --list` names the folders that have one.")

    def find(
        self,
        text: str | Program | None = None,
        *,
        like: Picture | PictureScene | None = None,
        limit: int | None = DEFAULT_LIMIT,
        threshold: float | None = None,
    ) -> Findings:
        """Rank the indexed pictures, the best first. Those whose files are gone are left out.

        Args:
            text: A description, a yes-or-no question or a program.
            like: In place of a text, a picture or a scene whose prominent object is the example. Nothing is stored.
            limit: How many pictures to give, or None for all. With a threshold, the default is all.
            threshold: No picture is given whose probability is below this.

        Example:
            [found.picture for found in reasoner.find("a wug left of a dax", limit=5)]
        """
        if limit is not None and (not isinstance(limit, Integral) or limit < 1):
            raise BlicketError(f"The limit must be a whole number from 1 up, not {limit!r}.")
        _check_threshold(threshold)
        if threshold is not None and limit is DEFAULT_LIMIT:
            limit = None
        if text is not None and like is None:
            return finding.find(self._state, self._store, text, limit, threshold or 0)
        if like is not None and text is None:
            return finding.find_like(self._state, self._store, self._indexes.seen(like) or like, limit, threshold or 0)
        raise BlicketError("Expected a sentence to search for, or an example picture (`like`). Give one of the two.")

    def uncertain(self, name: str, *, limit: int = 20) -> Findings:
        """Choose the indexed pictures whose labels would teach a word the most: uncertain, diverse and untaught.

        Args:
            name: The word.
            limit: How many pictures to give.

        Example:
            to_label = reasoner.uncertain("wug", limit=5)
        """
        if not isinstance(limit, Integral) or limit < 1:
            raise BlicketError(f"The limit is a whole number from 1 up, and not {limit!r}.")
        return finding.uncertain(self._state, self._store, name, limit)

    def classify(
        self,
        folder: AnyPath,
        among: str | Iterable[str] = "taught",
        *,
        threshold: float | None = None,
        labels: Labels | None = None,
        progress: Progress | None = None,
    ) -> Classification:
        """Give each picture its most specific confident concept, or None for "none of these".

        Args:
            folder: It holds pictures, at any depth.
            among: One or more words, each with its kinds or values, or "taught" for your own.
            threshold: No concept is given whose probability is below this.
            labels: The true labels, which add a `score`: a CSV file, a mapping from pictures, or "folders".
            progress: Called with the number of pictures done and the number in all.

        Example:
            for row in reasoner.classify("pictures", among="bird"):
                print(row.picture, row.concept, row.probability)
        """
        _check_threshold(threshold)
        names = [*among] if isinstance(among, Iterable) and not isinstance(among, str) else [among]
        folder = _real_path(folder)
        if isinstance(labels, str | os.PathLike) and os.path.isfile(as_path(labels)):  # noqa: PTH113
            protect([as_path(labels)])
        return folder_classifying.classify(self._state, self._store, folder, names, threshold, labels, progress)

    # ---- Importing, browsing and exporting

    def import_ontology(
        self,
        file: AnyPath,
        *,
        language: str | None = None,
        context: AnyPath | None = None,
        format: str | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        replaces: AnyPath | None = None,
        separate: bool = False,
    ) -> ImportReport:
        """Add an ontology's terms and facts, in place of those of the file's earlier version. All or nothing.

        Args:
            file: RDF, OBO, a table (CSV or .xlsx), an indented list, or WordNet's folder.
            language: The language of the terms' main names, such as "de".
            context: A local copy of a JSON-LD file's remote context.
            format: Needed only where the file does not show it.
            columns: A table's headings by their role, such as {"name": "Bezeichnung", "parent": "Oberbegriff"}.
            replaces: The imported file of which this is a revision, where that is in doubt.
            separate: It is a revision of no other file, where that is in doubt.

        Example:
            print(reasoner.import_ontology("taxonomy.ttl"))
        """
        self._state.check_writable()
        context = None if context is None else as_path(context)
        report = changes.import_ontology(
            self._state, as_path(file), language, context, format, columns or {}, replaces, separate
        )
        protect(as_path(path) for path in (file, context) if path is not None)
        return report

    def concepts(self, search: str | None = None, *, taught: bool = False) -> list[Concept]:
        """List the concepts, by name.

        Args:
            search: Keep those that have these words in a label.
            taught: Keep those that you named, defined or showed.

        Example:
            [concept.name for concept in reasoner.concepts("vireo")]
        """
        with self._state.knowledge.transaction():
            return listing.listing(self._state.knowledge, search, taught)

    def concept(self, name: str) -> details.ConceptDetails:
        """Describe one concept, with its examples, relatives and nearest neighbours.

        Args:
            name: A label or an IRI.

        Example:
            reasoner.concept("wug").neighbours
        """
        knowledge = self._state.knowledge
        with knowledge.transaction():
            return details.details(knowledge, listing.look_up(knowledge, name))

    def crop(self, number: int, *, holds: bool = True) -> bytes:
        """Give the small JPEG that is stored with an example.

        Args:
            number: The example's, as `concept` lists it.
            holds: False for a counter-example.

        Example:
            [reasoner.crop(shown.number, holds=shown.holds) for shown in reasoner.concept("wug").shown]
        """
        with self._state.knowledge.transaction():
            crop = self._state.knowledge.examples.crop(number, holds) if isinstance(number, Integral) else None
        if crop is None:
            raise BlicketError(f"There is no {'example' if holds else 'counter-example'} with the number {number!r}.")
        return crop

    def concept_tree(
        self, name: str | None = None, *, depth: int | None = None, search: str | None = None, taught: bool = False
    ) -> list[listing.Branch]:
        """List the hierarchy as the rows of an outline.

        Args:
            name: Only the part under this concept.
            depth: How many levels to go down.
            search: As in `concepts`.
            taught: As in `concepts`.

        Example:
            for row in reasoner.concept_tree("bird", depth=2):
                print("  " * row.depth + row.concept.name)
        """
        knowledge = self._state.knowledge
        with knowledge.transaction():
            root = None if name is None else listing.look_up(knowledge, name)
            return listing.tree(knowledge, root, depth, listing.selected(knowledge, search, taught))

    def taught_relations(self) -> dict[str, int]:
        """Count the pairs of each relation that was taught from pictures.

        Example:
            reasoner.taught_relations().get("perched on", 0)
        """
        with self._state.knowledge.transaction():
            return listing.taught_relations(self._state.knowledge)

    def sparql(self, query: str, *, timeout: float = QUERY_SECONDS) -> rdflib.query.Result:
        """Answer a SPARQL query over the facts and what was learned.

        Args:
            query: A SELECT, ASK, CONSTRUCT or DESCRIBE query.
            timeout: Its time limit, in seconds.

        Example:
            rows = list(reasoner.sparql("SELECT * { ?s ?p ?o } LIMIT 10"))
        """
        return results.rdflib_result(query_result(self, query, timeout))

    def export(self, file: AnyPath, format: str | None = None) -> exporting.Export:
        """Write the facts as RDF or GraphML, or the embeddings as safetensors.

        Args:
            file: A .ttl, .jsonld, .nt, .rdf, .graphml or .safetensors file.
            format: In place of the one that the extension tells.

        Example:
            reasoner.export("words.ttl")
        """
        protect_sources(self._state.knowledge)  # another process may have imported more
        return exporting.export(self._state.knowledge.database, as_path(file), format)

    def rdf_graph(self) -> rdflib.Graph:
        """Copy all that `sparql` sees into a graph.

        Example:
            reasoner.rdf_graph().serialize(format="turtle")
        """
        with snapshot.snapshot(self._state.knowledge.database) as knowledge:
            return results.graph_of(rdf_store.TripleStore(knowledge.database).all_triples())

    def networkx_graph(self) -> nx.MultiDiGraph:
        """Copy the concepts into a graph, by IRI, with an edge from each fact's subject to its object.

        Example:
            reasoner.networkx_graph().number_of_edges()
        """
        with snapshot.snapshot(self._state.knowledge.database) as knowledge:
            return networkx_graph.network(knowledge)

    # ---- Upkeep

    def history(self, limit: int | None = None) -> list[Event]:
        """List what was done, the oldest first.

        Args:
            limit: Only this many of the newest events.

        Example:
            [event.text for event in reasoner.history(5)]
        """
        if limit is not None and not (isinstance(limit, int) and limit >= 0):
            raise BlicketError(f"The limit is a whole number from 0 on, not {limit!r}.")
        with self._state.knowledge.transaction():
            return self._state.knowledge.history.events(limit)

    def undo(self) -> list[Event]:
        """Take back the last change, whoever made it, and return its events. Call it again to go further back.

        Example:
            reasoner.undo()[0].text
        """
        with self._state.knowledge.database.unchecked_transaction():
            return self._state.knowledge.history.undo()

    def forget(
        self,
        name: str,
        *,
        examples: bool = False,
        example: int | None = None,
        counter_example: int | None = None,
        picture: Picture | PictureScene | None = None,
    ) -> str:
        """Drop all that was taught or bundled about a word, facts too, and return its main name. Imports stay.

        Args:
            name: A concept's name or IRI, a taught relation, or the head of rules.
            examples: Drop only its examples and counter-examples. Its facts and the model's own knowledge stay.
            example: Drop only the example of this number.
            counter_example: Drop only the counter-example of this number.
            picture: Drop only what the word was taught from this picture.

        Example:
            reasoner.forget("wug", picture="blurred.jpg")
        """
        self._state.check_writable()
        tokens.check_text(name)
        return changes.forget(self._state, name, examples, example, counter_example, picture)

    def forget_fact(self, text: str) -> list[str]:
        """Drop the facts that a lesson states, and return them in words. The words themselves stay.

        Args:
            text: The sentences that would teach them, or rules as `rules` lists them.

        Example:
            reasoner.forget_fact("A wug is a kind of bird.")
        """
        return changes.forget_fact(self._state, text)

    def forget_import(self, file: AnyPath) -> str:
        """Drop all that an imported file stated, and return its URI.

        Args:
            file: Its path, even if it is gone, or its URI in the history.

        Example:
            reasoner.forget_import("taxonomy.ttl")
        """
        return changes.forget_import(self._state, file)

    def rename(self, old: str, new: str) -> str:
        """Give a word another main name, and return that. Its IRIs and all else stay.

        Args:
            old: A concept's name or IRI, or a taught relation.
            new: The new name.

        Example:
            reasoner.rename("wug", "warbler")
        """
        tokens.check_text(old)
        tokens.check_text(new)
        return changes.rename(self._state, old, new)

    def merge(self, file: AnyPath) -> Merge:
        """Add what another knowledge base was taught and has imported. Where the two disagree, this one stands.

        Args:
            file: The other knowledge base, which is only read.

        Example:
            reasoner.merge("colleague.kb").conflicts
        """
        self._state.check_writable()
        return changes.merge(self._state, as_path(file))

    def relearn(self, model: AnyPath | None = None) -> Relearning:
        """Learn every taught word again from its stored examples.

        If the reasoner was opened with another encoder, measure or learner than the file's, the file moves to those.

        Args:
            model: A model that replaces the knowledge base's own, named as for `open`. Of the file's own parts, it
                keeps only those that this reasoner was opened with.

        Example:
            reasoner.relearn("birds").words
        """
        self._state.check_writable()
        if model is None:
            report, advice = changes.relearn(self._state), upgrading.advice(self._state.knowledge)
            return report if advice is None else replace(report, notes=(*report.notes, advice))
        return changes.replace_model(self._state, model_name(model if isinstance(model, str) else as_path(model)))

    def backup(self, file: AnyPath) -> None:
        """Write a whole copy, even while others are teaching. It holds no picture that was forgotten.

        Args:
            file: A new file.

        Example:
            reasoner.backup("monday.kb")
        """
        copies.back_up(self._state.knowledge.database, as_path(file))

    def erase(self) -> int:
        """Remove the crops and paths of forgotten pictures, which the file keeps for `undo`.

        Returns how many changes can no longer be undone: the last that dropped a picture, and those before it.

        Example:
            reasoner.forget("wug", picture="private.jpg")
            reasoner.erase()
        """
        return copies.erase(self._state.knowledge.database)

    def check(self, *, accept: bool = False) -> list[str]:
        """List what is wrong with the file or its indexes, as sentences. The list is empty if all is sound.

        Args:
            accept: Go on with a file that fails its checksum, as it is.

        Example:
            assert reasoner.check() == []
        """
        database = self._state.knowledge.database
        if accept:
            database.accept_damage()
        with database.despite_damage():
            problems = checking.problems(self._state.knowledge)
        return problems if problems or database.file is None else self._store.problems()


# ---- For the command line and the server alone. These are no part of the public interface.


def query_result(reasoner: Reasoner, query: str, timeout: float) -> QueryResult:
    """As `Reasoner.sparql`, without importing rdflib or making its objects."""
    reasoner._has_queried = True
    return sparql.evaluate(reasoner._state.knowledge.database, query, timeout)


def stored_model_name(reasoner: Reasoner) -> str:
    with reasoner._state.knowledge.transaction():
        return reasoner._state.knowledge.model.name()


def restrict_links(reasoner: Reasoner, may_follow: Callable[[Path], bool]) -> None:
    """From now on, indexing follows only the symbolic links that pass this test."""
    reasoner._store.may_follow = may_follow


def remember_file(reasoner: Reasoner, scene: PictureScene, file: Path) -> PictureScene:
    """For a scene of a picture that the caller decoded, so that a lesson can record which file it came from."""
    return reasoner._state.remember_file(scene, file)


def _check_threshold(threshold: float | None) -> None:
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise BlicketError(f"The threshold is a probability from 0 to 1, such as 0.9, and not {threshold!r}.")


def _real_path(folder: AnyPath) -> Path:
    return Path(os.path.realpath(as_path(folder)))
