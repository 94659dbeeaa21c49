"""The calls that HTTP and MCP offer. Each checks its paths, and forwards to the `Reasoner`.

The signatures and docstrings here are what clients read, as the OpenAPI description and as MCP's tools.
"""

import base64
import mimetypes
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cachetools import LRUCache, cached
from pydantic import Field

import blicket
from blicket.answers.answer import Answer, Lesson, Reading
from blicket.collection.classification import Classified
from blicket.collection.corrections import LabelLesson
from blicket.collection.reports import Findings, Found, IndexedFolder, Skipped
from blicket.collection.result_text import findings_text
from blicket.collection.stamps import Stamp
from blicket.common.lazy import lazy_imports
from blicket.common.saving import as_bytes
from blicket.errors import BlicketError, ReadOnly, attempt
from blicket.grammar.programs import Program
from blicket.ontology.history import Event
from blicket.ontology.knowledge import Concept
from blicket.ontology.views.details import ConceptDetails
from blicket.ontology.views.listing import Branch
from blicket.ontology.views.query_result import QueryResult
from blicket.reasoner import DEFAULT_LIMIT, QUERY_SECONDS, Reasoner, query_result, restrict_links, stored_model_name
from blicket.server.arguments import (
    MANY,
    Box,
    Boxes,
    Count,
    Facts,
    Folder,
    Label,
    Name,
    Names,
    Picture,
    Pictures,
    Search,
    Side,
    Threshold,
    Upload,
    about,
)
from blicket.server.errors import Stopped
from blicket.server.folders import Contents, Folders
from blicket.server.jobs import Job, Jobs

with lazy_imports(__name__):
    from blicket.perception import previews

UPLOAD_BYTES = 2**28  # of a request with files. The largest raw files have half of that.
PREVIEW_BYTES = 2**26  # that are cached
LONGEST_QUERY_SECONDS = 300
BOXES_ALONE = "Boxes need a picture."
Timeout = Annotated[float, Field(gt=0, le=LONGEST_QUERY_SECONDS, description="The query's time limit, in seconds.")]
Question = Annotated[str, about('English, such as "How many dogs are there?", or a program.')]


@dataclass(frozen=True)
class File:
    """A result that is no JSON."""

    content: bytes
    media_type: str
    name: str | None = None
    """With one, it is a download."""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Status:
    kb: str
    model: str
    read_only: bool
    folders: list[Path]
    uploads: Path | None
    upload_bytes: int


@dataclass(frozen=True)
class Seen:
    size: tuple[int, ...]
    boxes: tuple[tuple[float, ...], ...]
    prominent: int | None
    preview: str | None


@dataclass(frozen=True)
class Ranking:
    pictures: list[Found]
    program: Program | None
    words: tuple[str, ...]
    needs_word: bool
    notes: tuple[str, ...]
    best_probability: float | None


@dataclass(frozen=True)
class Classes:
    folder: str
    rows: tuple[Classified, ...]
    concepts: tuple[str, ...]
    broken: tuple[Skipped, ...]


@dataclass(frozen=True, kw_only=True)
class Taught(Lesson):
    summary: str


@dataclass(frozen=True)
class Labelled(LabelLesson):
    summary: str


class Service:
    """`kb` is the file that `reasoner` has open. `folders` are served, with those that are indexed."""

    def __init__(self, reasoner: Reasoner, kb: Path, folders: Iterable[Path], read_only: bool) -> None:
        self.reasoner, self.read_only, self._kb = reasoner, read_only, kb.resolve()
        self._folders = Folders(reasoner, folders, self._kb.with_name(f"{self._kb.name}-pictures"))
        restrict_links(reasoner, self._folders.is_served)
        self._jobs, self._closing = Jobs(reasoner), threading.Event()

    def warm_up(self) -> None:
        """Load what the first question and search would wait for. It downloads nothing."""
        attempt(self.reasoner.ask, "Is there a cube?", blicket.Scene.from_facts([["cube"]]))
        attempt(self.reasoner.find, "Exist(Scene())")

    def stop(self) -> None:
        """End the long work. What was indexed is kept."""
        self._closing.set()
        self._jobs.close()

    # ---- Asking

    def ask(
        self, question: Question, picture: Picture | None = None, boxes: Boxes | None = None, facts: Facts | None = None
    ) -> Answer:
        """Answer a question or run a program, and give its probability and the trace of its steps.

        It is about the picture or the facts. With neither, it is about words ("Is a dog a kind of animal?") or about
        all the indexed pictures ("How many pictures have a dog?").
        """
        if facts is None:
            return self.reasoner.ask(question, self._shown(picture, boxes))
        if picture is not None or boxes is not None:
            raise BlicketError("`facts` take the place of a picture and its boxes. Give one or the other.")
        return self.reasoner.ask(question, blicket.Scene.from_facts(**dict(facts)))

    def explain(
        self, question: Question, picture: Picture | None = None, boxes: Boxes | None = None, facts: Facts | None = None
    ) -> File:
        """Answer as `ask` does, as a page that shows the boxes, the steps and where the words came from."""
        page = self.ask(question, picture, boxes, facts).to_html(None if boxes is None else self._shown(picture))
        return File(as_bytes(page), "text/html")

    def parse(self, text: Annotated[str, about("A question or a lesson.")]) -> Reading:
        """Show the program or the statements that a text is taken to mean. Nothing is run or stored."""
        return self.reasoner.parse(text)

    def see(self, picture: Picture, side: Side | None = None) -> Seen:
        """Find a picture's objects. With `side`, the upright picture comes too, as a data URL."""
        scene, url = self.reasoner.see(self._shown(picture)), None
        if side is not None:
            jpeg = previews.preview(self._shown(picture), side).jpeg
            url = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        return Seen(scene.size, scene.boxes, scene.prominent if scene.boxes else None, url)

    def picture(self, path: Annotated[str, about("A picture's path in a served folder.")], side: Side = 400) -> File:
        """Give a picture as an upright JPEG without metadata. The header Picture-Size has its full width and height."""
        file = self._folders.picture(path)
        jpeg, (width, height) = _preview(file, Stamp.at(file), side)
        return File(jpeg, "image/jpeg", headers={"Picture-Size": f"{width},{height}"})

    # ---- Searching and sorting

    def find(
        self,
        text: Search | None = None,
        like: Picture | None = None,
        box: Box | None = None,
        limit: Annotated[Count, Field(ge=1)] | None = None,
        threshold: Threshold | None = None,
        uncertain: Annotated[bool, about("List the pictures whose labels would teach this word the most.")] = False,
        format: Literal["csv"] | None = None,
    ) -> Ranking | File:
        """Rank the indexed pictures by the probability that they hold what `text` describes.

        In place of a text, `like` is an example picture, and `box` the object in it. It gives 20 pictures, or
        `limit`, or all that reach `threshold`.
        """
        if uncertain and (text is None or like is not None or threshold is not None):
            raise BlicketError("`uncertain` takes a word as `text`, and neither `like` nor `threshold`.")
        example = self._shown(like, [box] if box else None)

        def rank(limit: int) -> Findings:
            if uncertain and text is not None:
                return self.reasoner.uncertain(text, limit=limit)
            return self.reasoner.find(text, like=example, limit=limit, threshold=threshold)

        found = self._served_best(rank, limit or (DEFAULT_LIMIT if threshold is None else sys.maxsize))
        if format:
            return _download("found.csv", findings_text(found, format))
        return Ranking(found, found.program, found.words, found.needs_word, found.notes, found.best_probability)

    def classify(
        self,
        folder: Folder,
        among: Annotated[Names, about("Words, each with its kinds. By default, the taught ones.")] | None = None,
        threshold: Threshold | None = None,
        format: Literal["csv", "coco"] | None = None,
    ) -> Classes | File:
        """Give each picture of a folder its most specific confident concept, or null for "none of these"."""
        path = self._folders.within(folder)
        result = self.reasoner.classify(path, among or "taught", threshold=threshold, progress=self._unless_closing)
        if result.broken:  # a link that was not followed is among them, though an earlier index may hold its picture
            result = replace(result, rows=tuple(self._folders.only_served(result.rows)))
        if format:
            return _download("sorted.csv" if format == "csv" else "sorted.json", result.text(format))
        return Classes(result.folder, result.rows, result.concepts, result.broken)

    # ---- Teaching

    def teach(
        self,
        text: Annotated[str, about('Sentences, such as "This is a wug. A wug is a kind of bird."')],
        pictures: Pictures | None = None,
        boxes: Boxes | None = None,
    ) -> Taught:
        """Learn from a lesson, all of it or nothing. A lesson about words alone needs no picture."""
        if boxes is not None and not pictures:
            raise BlicketError(BOXES_ALONE)
        lesson = self.reasoner.teach(text, *(self._shown(picture, boxes) for picture in pictures or ()))
        return Taught(**vars(lesson), summary=str(lesson))

    def label(
        self, picture: Picture, concept: str | None = None, box: Box | None = None, is_not: Names | None = None
    ) -> Labelled:
        """Name one object: the one at `box`, or else the prominent one, is a `concept` and is not an `is_not`."""
        return self.labels([Label(picture=picture, concept=concept, box=box, is_not=is_not)])

    def labels(self, labels: Annotated[list[Label], *MANY]) -> Labelled:
        """Name many objects in one change. A label replaces any earlier one that it contradicts."""
        checked = [blicket.Label(**dict(label) | {"picture": self._shown(label.picture)}) for label in labels]
        lesson = self.reasoner.teach_labels(checked, progress=self._unless_closing)
        return Labelled(**vars(lesson), summary=str(lesson))

    def mark(
        self,
        search: Search,
        picture: Annotated[str, about("Its path, as `find` gave it.")],
        right: bool,
        word: Annotated[str | None, about("Which of the search's `words` is wrong, if there are several.")] = None,
    ) -> Labelled:
        """Say that a search's result is right or wrong, which teaches its words."""
        lesson = self.reasoner.mark(search, self._folders.picture(picture), right, word=word)
        return Labelled(**vars(lesson), summary=str(lesson))

    def forget(
        self,
        name: Name,
        example: Count | None = None,
        counter_example: Count | None = None,
        picture: Picture | None = None,
        examples: Annotated[bool, about("Drop only its examples and counter-examples, all of them.")] = False,
    ) -> dict[str, str]:
        """Drop all that is known of a word, also what came with the model. The other arguments each drop less."""
        shown = self._shown(picture)
        word = self.reasoner.forget(
            name, example=example, counter_example=counter_example, picture=shown, examples=examples
        )
        return {"forgotten": word}

    def undo(self) -> list[Event]:
        """Take back the last change, whoever made it."""
        return self.reasoner.undo()

    # ---- The knowledge base

    def status(self) -> Status:
        """Tell what is served."""
        model = Path(stored_model_name(self.reasoner)).name
        uploads = None if self.read_only else self._folders.uploads
        return Status(self._kb.name, model, self.read_only, self._folders.served(), uploads, UPLOAD_BYTES)

    def concepts(self, search: str | None = None, taught: bool = False) -> list[Concept]:
        """List the concepts: all, those with the words of `search` in a label, or those that were `taught`."""
        return self.reasoner.concepts(search, taught=taught)

    def tree(
        self, name: Name | None = None, depth: Count | None = None, search: str | None = None, taught: bool = False
    ) -> list[Branch]:
        """List the hierarchy, or the part under one concept, as the rows of an outline."""
        return self.reasoner.concept_tree(name, depth=depth, search=search, taught=taught)

    def concept(self, name: Name) -> ConceptDetails:
        """Describe one concept, with its examples, relatives and nearest neighbours."""
        return self.reasoner.concept(name)

    def crop(self, number: Count, holds: bool = True) -> File:
        """Give the JPEG that is stored with an example or, if not `holds`, with a counter-example."""
        return File(self.reasoner.crop(number, holds=holds), "image/jpeg")

    def history(self, limit: Count | None = None) -> list[Event]:
        """List what was taught, imported and forgotten, the oldest first, or only the newest `limit` events."""
        return self.reasoner.history(limit)

    def query(self, query: str, timeout: float = QUERY_SECONDS) -> QueryResult:
        """As `Reasoner.sparql`, without making rdflib's objects."""
        return query_result(self.reasoner, query, timeout)

    def export(self, format: Literal["ttl", "jsonld", "nt", "rdf", "graphml", "safetensors"] = "ttl") -> File:
        """Download the facts as RDF or GraphML, or the embeddings as safetensors."""
        return _written(f"words.{format}", self.reasoner.export)

    def backup(self) -> File:
        """Download a whole copy of the knowledge base, examples included."""
        return _written("backup.kb", self.reasoner.backup)

    # ---- Folders and their indexes

    def folders(self, path: Folder) -> Contents:
        """List a folder's subfolders."""
        return self._folders.contents(path)

    def upload(self, name: Annotated[str, about('A relative path: "trip/a.jpg".')], picture: Upload) -> dict[str, Path]:
        """Keep a picture in the folder of uploads, which can then be indexed. No file is replaced."""
        self._refuse_if_read_only()
        return {"picture": self._folders.add_upload(name, picture)}

    def indexes(self) -> list[IndexedFolder]:
        """List the folders that have an index."""
        return self.reasoner.indexes()

    def drop_index(self, folder: Folder) -> dict[str, Path]:
        """Delete a folder's index, and none of its pictures."""
        self.reasoner.drop_index(path := self._folders.within(folder))
        return {"dropped": path}

    def index(self, folder: Folder) -> Job:
        """Start to index a folder's new and changed pictures, for `find`. `job` then tells the progress."""
        self._refuse_if_read_only()
        return self._jobs.start(Path(self._folders.contents(folder).path))

    def jobs(self) -> list[Job]:
        """List the indexing jobs, the oldest first."""
        return self._jobs.all()

    def job(self, id: int) -> Job:
        """Tell how far an indexing job is."""
        return self._jobs.get(id)

    def stop_job(self, id: int) -> Job:
        """Stop an indexing job. What it has done is kept, and the next one goes on from there."""
        return self._jobs.stop(id)

    def _shown(self, picture: str | bytes | None, boxes: list[list[float]] | None = None) -> Any:
        """The upload, or the file if it is served. With boxes, its scene."""
        if picture is None:
            if boxes is not None:
                raise BlicketError(BOXES_ALONE)
            return None
        checked = picture if isinstance(picture, bytes) else self._folders.picture(picture)
        return checked if boxes is None else self.reasoner.see(checked, boxes)

    def _served_best(self, rank: Callable[[int], Findings], limit: int) -> Findings:
        """An index may hold links that lead out of the served folders. The next pictures take their place."""
        asked = limit
        while True:
            found = rank(asked)
            kept = self._folders.only_served(found)
            if len(kept) >= limit or len(found) < asked:
                break
            asked *= 4
        if len(kept) < len(found):
            found.notes += ("Left out pictures whose links lead out of the folders that are served.",)
        found[:] = kept[:limit]
        return found

    def _refuse_if_read_only(self) -> None:
        if self.read_only:
            raise ReadOnly("This server was started read-only, so it changes nothing.", self._kb)

    def _unless_closing(self, done: int, total: int) -> None:
        if self._closing.is_set():
            raise Stopped("The server is stopping.")


@cached(LRUCache(PREVIEW_BYTES, getsizeof=lambda preview: len(preview[0])), lock=threading.Lock())
def _preview(file: Path, stamp: Stamp | None, side: int) -> tuple[bytes, tuple[int, int]]:
    return previews.preview(file, side)


def _download(name: str, content: str | bytes) -> File:
    return File(as_bytes(content), mimetypes.guess_type(name)[0] or "application/octet-stream", name)


def _written(name: str, write: Callable[[Path], object]) -> File:
    with tempfile.TemporaryDirectory(prefix="blicket-") as folder:
        write(file := Path(folder, name))
        return _download(name, file.read_bytes())
