"""What all of a reasoner's calls share: the open knowledge base, its model and its words."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast
from weakref import WeakKeyDictionary

from blicket.common.devices import check_device, named_device
from blicket.common.lazy import lazy_imports
from blicket.common.saving import as_path
from blicket.errors import BlicketError, KnowledgeBaseError, ModelChanged
from blicket.grammar.open_phrases import converse
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary
from blicket.models.folder import DEFAULT, ModelFolder, model_name
from blicket.models.parts import Functions, OwnParts, is_assembled
from blicket.ontology.database import MEMORY
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.vocabularies import SceneVocabulary, WithTaughtRelations
from blicket.reasoning import functions

with lazy_imports(__name__):
    from blicket.engine import scene as scenes
    from blicket.models import assembled
    from blicket.models import model as models
    from blicket.perception import geometry, pictures
    from blicket.perception.detectors import choice
    from blicket.reasoning import grounding, parsing, predicting

if TYPE_CHECKING:
    import torch

    from blicket.engine.scene import FactScene, PictureScene, Scene
    from blicket.models.model import Model
    from blicket.perception import Detector
    from blicket.perception.pictures import Boxes, Picture
    from blicket.perception.scenes import Perception

PARSERS = ("auto", "grammar", "neural")

Value = TypeVar("Value")


@dataclass(frozen=True)
class Parts:
    """What the user chose in place of the defaults. `State` builds its parser, model and words from these."""

    device: str | torch.device | None
    parser: str
    parser_file: Path | None
    detector: choice.Source | None
    own: OwnParts
    functions: Functions

    @classmethod
    def checked(
        cls,
        *,
        device: str | torch.device | None,
        parser: str,
        parser_file: str | os.PathLike[str] | None,
        detector: str | os.PathLike[str] | Detector | None,
        own: OwnParts,
        functions: Functions,
    ) -> Parts:
        """From the arguments of `Reasoner.open`. It runs before a file is made, and loads no network."""
        if parser not in PARSERS:
            raise BlicketError(f'There is no parser "{parser}". Choose {", ".join(PARSERS)}.')
        parser_file = None if parser_file is None else as_path(parser_file)
        if parser_file and not parser_file.is_file():
            raise BlicketError(f"There is no parser at {parser_file}. Name the file that `blicket tune` wrote.")
        if device is not None:
            check_device(device)
        source = None if detector is None else choice.choose_detector(detector)
        return cls(named_device(device), parser, parser_file, source, own, functions)

    def model_folder(self, name: str) -> ModelFolder:
        """The named model, with the user's encoder, measure and learner in place of its own."""
        return self.own.applied_to(ModelFolder.read(name), self.detector)


class per_model(Generic[Value]):
    """A cached property that is computed again when any process replaces the knowledge base's model."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, state: State | None, owner: type | None = None) -> Value:
        if state is None:
            return cast(Value, self)
        with state.knowledge.transaction():
            cache = state._of_model(state.knowledge.shared(_model_stamp))
            if self not in cache:
                with state._loading:  # only ever within a transaction, or two threads could wait for each other
                    if self not in cache:
                        cache[self] = self._compute(state)
            return cast(Value, cache[self])


class State:
    """Threads may share one. Each heavy part is loaded when it is first needed."""

    def __init__(self, knowledge: KnowledgeBase, parts: Parts) -> None:
        self.knowledge = knowledge
        self.parts = parts
        self.files: WeakKeyDictionary[PictureScene, Path] = WeakKeyDictionary()
        """The file that each scene was seen in, which a lesson records."""
        self._models: dict[Hashable, dict[object, object]] = {}
        self._loading = threading.RLock()

    @classmethod
    def open(
        cls, path: str | os.PathLike[str], model: str | os.PathLike[str] | None, parts: Parts, read_only: bool = False
    ) -> State:
        """Open the knowledge base, and install the model in it if it is new."""
        file = None if path == MEMORY else as_path(path)
        if file is not None and str(file) == MEMORY:  # "./:memory:" and a `Path` name a file
            file = file.absolute()
        name = model_name(model or DEFAULT)
        exists = file is not None and os.path.exists(file)  # noqa: PTH110 (Path.exists raises without permission)
        if read_only and not exists:
            raise KnowledgeBaseError(f"There is no knowledge base at {path}, and none is made when read-only.", file)
        folder = None if exists else parts.model_folder(name)  # first, so that a wrong model leaves no file
        if folder and file and parts.functions != Functions():  # nor does a function whose name the model has
            cls.open(MEMORY, model, parts).knowledge.database.close()
        knowledge = KnowledgeBase(file, read_only)
        state = cls(knowledge, parts)
        try:
            if knowledge.database.is_blank():
                if read_only:
                    raise KnowledgeBaseError(f"{file} is empty, and no knowledge base.", file)
                with knowledge.transaction(write=True):
                    if knowledge.database.is_blank():  # another process may have filled it before the lock was taken
                        (folder or parts.model_folder(name)).install(knowledge, name)
                        functions.add_words(knowledge, parts.functions, state.vocabulary)
            if knowledge.database.is_altered:  # it opens all the same, for `check`
                return state
            with knowledge.transaction():
                if model is not None and knowledge.model.name() != name:
                    raise BlicketError(
                        f'{file} was made with the model "{knowledge.model.name()}", not "{model}". '
                        "Open it without naming a model, or name another file."
                    )
                has_new_words = parts.functions != Functions() and any(functions.new_words(knowledge, parts.functions))
            if has_new_words:
                with knowledge.transaction(write=True):
                    functions.add_words(knowledge, parts.functions, state.vocabulary)
        except BaseException:
            knowledge.database.close()
            raise
        if parts.functions != Functions():
            knowledge.history.after_undo = partial(
                functions.restore_words, knowledge, parts.functions, state.vocabulary
            )
        return state

    def check_writable(self) -> None:
        """Raises `ReadOnly`. A change calls it first, so that no slow work is done in vain."""
        self.knowledge.database.check_writable()

    # ---- The model

    @per_model
    def settings(self) -> dict[str, Any]:
        return self.knowledge.model.settings()

    def model(self) -> Model:
        """Loaded at the first call. Code that may not need the model takes this method, and not its result."""
        self.check_parts()
        _ = models.load_model  # importing torch takes seconds, during which no lock should be held
        return self._model

    def check_parts(self) -> None:
        """Raises unless the user's parts are those that the knowledge base was made with. It needs no torch."""
        self.parts.own.required_by(self.settings)

    def perception(self) -> Perception:
        self.model()
        return self._perception

    def load_model(self, settings: dict[str, Any], heads: bytes, dim: int | None = None) -> Model:
        """Every model of this reasoner is built here. `dim` is the number of features that it must see, if known."""
        own, device = self.parts.own.required_by(settings), self.parts.device
        model: Model
        if is_assembled(settings):
            model = assembled.AssembledModel(settings, heads, device, own, dim)
        else:
            model = models.load_model(settings, heads, device)
        model.functions = self.parts.functions
        return model

    def new_grounding(self) -> grounding.Grounding:
        """For a transaction that changes nothing. What it reads of the words is kept until they change."""
        model = self.model()
        return grounding.Grounding(self.knowledge, model, self.knowledge.shared(model.known_words))

    def predictor(self) -> predicting.Predictor:
        """Use it within one transaction."""
        return predicting.Predictor(self.knowledge, self.model, self.knowledge.model.settings().get("operators", {}))

    @contextmanager
    def same_model(self) -> Iterator[None]:
        """For work that spans transactions. If the model is replaced meanwhile, it raises `ModelChanged`.

        That replaces any other error, which mixing two models may have caused.
        """
        settings = self.settings
        try:
            yield
        except Exception:
            if self.settings is settings:
                raise
        if self.settings is not settings:
            raise ModelChanged

    def _of_model(self, stamp: Hashable) -> dict[object, object]:
        """The model before it is kept too, since readers still have that while a change replaces it."""
        if (cache := self._models.get(stamp)) is None:
            with self._loading:
                if (cache := self._models.get(stamp)) is None:
                    self._models = dict([*self._models.items()][-1:]) | {stamp: (cache := {})}
        return cache

    @per_model
    def _model(self) -> Model:
        return self.load_model(self.settings, self.knowledge.model.heads(), self.knowledge.examples.feature_count())

    @per_model
    def _perception(self) -> Perception:
        own = self._model.perception
        return own if self.parts.detector is None else replace(own, detector=self.parts.detector)

    # ---- Words

    @cached_property
    def parser(self) -> parsing.Parser:
        return parsing.Parser(self.parts.parser, self.parts.parser_file)

    @per_model
    def model_vocabulary(self) -> Vocabulary:
        """The stored concepts, with the model's relations and those of geometry, but no taught relations."""
        words, settings = Lexicon(self.knowledge), self.settings
        for relation in settings.get("relations", ()):
            words.add(relation, Role.RELATION)
        words.add_learned(settings.get("learned_relations", ()), settings.get("converses", {}))
        for relation in settings.get(functions.RELATIONS, ()):
            words.add(relation, Role.RELATION)
            words.add_learned((), {relation: converse(relation)})
        return geometry.with_geometry(words)

    def vocabulary(self, picture: Picture | Scene | None = None) -> Vocabulary:
        """All the words. A scene of facts brings its own. Use the result within one transaction."""
        facts = as_facts(picture)
        if facts is None:
            return WithTaughtRelations(self.model_vocabulary, self.knowledge)
        return SceneVocabulary(facts.vocabulary, self.knowledge)

    # ---- Pictures

    def see(self, picture: Picture, boxes: Boxes | None) -> PictureScene:
        image = pictures.read_picture(picture)  # first, so that a bad picture is refused at once
        return self.remember_file(self.perception().see(image, boxes), picture)

    def scene_of(self, picture: Picture | Scene) -> PictureScene:
        """The scene under the current encoder. A recent picture is not encoded again."""
        if not isinstance(picture, scenes.Scene):
            image = pictures.read_picture(picture)
            return self.remember_file(self.perception().recall(image), picture)
        if not isinstance(picture, scenes.PictureScene):
            raise BlicketError("A scene of facts shows nothing to learn from. Teach from a picture.")
        model = self.model()
        if picture.encoder == model.fingerprint:
            return picture
        return self.remember_file(model.adopt(picture), self.files.get(picture))

    def remember_file(self, scene: PictureScene, picture: Picture | None) -> PictureScene:
        if isinstance(picture, str | os.PathLike):
            self.files[scene] = Path(picture).absolute()
        return scene


def as_facts(picture: Picture | Scene | None) -> FactScene | None:
    """The argument, if it is a scene of facts."""
    if picture is None or isinstance(picture, str | Path | bytes):
        return None  # without importing torch
    return picture if isinstance(picture, scenes.FactScene) else None


def _model_stamp(knowledge: KnowledgeBase) -> Hashable:
    return knowledge.model.stamp()
