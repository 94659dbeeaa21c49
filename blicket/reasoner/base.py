"""What every part of the reasoner shares: the open knowledge base, its model and its words."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, cast
from weakref import WeakKeyDictionary

from blicket.common.devices import check_device, named_device
from blicket.common.saving import as_path
from blicket.errors import BlicketError, ModelChanged
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary
from blicket.models.folder import DEFAULT, ModelFolder, model_name
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.relations import WithTaughtRelations

if TYPE_CHECKING:
    import torch

    from blicket.engine.scene import FactScene, PictureScene, Scene
    from blicket.models.model import Model
    from blicket.perception import Detector
    from blicket.perception.boxes import Boxes
    from blicket.perception.detectors.choice import Source
    from blicket.perception.pictures import Picture
    from blicket.perception.scenes import Perception
    from blicket.reasoning.parsing import Parser
    from blicket.reasoning.predicting import Predictor


PARSERS = ("auto", "grammar", "neural")

Part = TypeVar("Part")


class per_model(Generic[Part]):
    """A property that is made once for each model, which any process may replace.

    It is made within a transaction, so under the one lock that there is. `cached_property` takes a second one, and
    two threads that took them in opposite orders would wait for ever.
    """

    def __init__(self, make: Callable[[Any], Part]) -> None:
        self._make = make

    def __get__(self, reasoner: ReasonerBase, owner: type | None = None) -> Part:
        if reasoner is None:
            return self
        with reasoner._knowledge.transaction():
            stamp = reasoner._knowledge.database.rows("SELECT rowid, settings FROM model")
            if stamp != reasoner._stamp:
                reasoner._stamp, reasoner._parts = stamp, {}
            if self not in (parts := reasoner._parts):
                parts[self] = self._make(reasoner)
            return cast(Part, parts[self])


class ReasonerBase:
    def __init__(
        self,
        knowledge: KnowledgeBase,
        device: str | torch.device | None,
        parser: str = "auto",
        parser_file: Path | None = None,
        detector: Source | None = None,
    ) -> None:
        self._knowledge, self._device, self._parser_settings = knowledge, device, (parser, parser_file)
        self._detector = detector
        self._files: WeakKeyDictionary[PictureScene, Path] = WeakKeyDictionary()
        self._stamp: object = None
        self._parts: dict[object, object] = {}

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        model: str | os.PathLike[str] | None = None,
        device: str | torch.device | None = None,
        *,
        parser: str = "auto",
        parser_file: str | os.PathLike[str] | None = None,
        detector: str | os.PathLike[str] | Detector | None = None,
    ) -> Self:
        """Open a knowledge base, or create it with `model`: "photos" (the default), "birds", "tabletop" or a folder.

        `device` defaults to BLICKET_DEVICE, else to a GPU if one works, else to the CPU.
        `parser` is "grammar", "neural", or "auto" for the grammar first. `parser_file` is from `tune_parser`.
        `detector` stands in for the model's own, and is not stored: "detr", "proposals", "detr+proposals", a file of
        Mask R-CNN's weights, or a `Detector`.
        """
        path, name = as_path(path), model_name(model or DEFAULT)
        # What can be refused is refused before a file is made.
        if parser not in PARSERS:
            raise BlicketError(f'There is no parser "{parser}". Choose {", ".join(PARSERS)}.')
        parser_file = None if parser_file is None else as_path(parser_file)
        if parser_file and not parser_file.is_file():
            raise BlicketError(f"There is no parser at {parser_file}. Name the file that `blicket tune` wrote.")
        is_there = os.path.exists(path)  # noqa: PTH110 (Path's raises for a folder that is barred)
        folder = None if is_there else ModelFolder.read(name)
        if device is not None:
            check_device(device)
        source = None
        if detector is not None:
            from blicket.perception.detectors.choice import choose_detector

            source = choose_detector(detector)
        knowledge = KnowledgeBase(path)
        try:
            if knowledge.database.is_blank():
                with knowledge.transaction(write=True):
                    if knowledge.database.is_blank():  # still, now that no other process can write
                        (folder or ModelFolder.read(name)).install(knowledge, name)
            with knowledge.transaction():
                if model is not None and knowledge.model_name() != name:
                    raise BlicketError(
                        f'{path} was made with the model "{knowledge.model_name()}", not "{model}". '
                        "Open it without naming a model, or name another file."
                    )
            return cls(knowledge, named_device(device), parser, parser_file, source)
        except BaseException:
            knowledge.database.close()
            raise

    def close(self) -> None:
        self._knowledge.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def see(self, image: Picture, boxes: Boxes | None = None) -> PictureScene:
        """Find and encode a picture's objects, once for any number of lessons and questions.

        `boxes`, each (x0, y0, x1, y1) in the upright picture's pixels, take the place of the detector.
        """
        from blicket.perception.pictures import read_picture

        pixels = read_picture(image)  # before the model, whose loading may add to the file
        return self._remember_file(self._perception.see(pixels, boxes), image)

    def _remember_file(self, scene: PictureScene, picture: Picture | None) -> PictureScene:
        """So that a lesson on this scene can record the picture's path, if it has one."""
        if isinstance(picture, str | os.PathLike):
            self._files[scene] = Path(picture).absolute()
        return scene

    def _relearn(self, concepts: Sequence[int]) -> None:
        if concepts:
            from blicket.reasoning.teaching import relearn

            relearn(self._knowledge, lambda: self._model, concepts)

    @cached_property
    def _parser(self) -> Parser:
        from blicket.reasoning.parsing import Parser

        return Parser(*self._parser_settings)

    @per_model
    def _settings(self) -> dict[str, Any]:
        return self._knowledge.settings()

    @per_model
    def _own_vocabulary(self) -> Vocabulary:
        from blicket.perception.geometry import with_geometry

        words, settings = Lexicon(self._knowledge), self._settings
        for relation in settings.get("relations", ()):
            words.add(relation, Role.RELATION)
        words.add_learned(settings.get("learned_relations", ()), settings.get("converses", {}))
        return with_geometry(words)

    @property
    def _model(self) -> Model:
        self._prepare_model()
        return self._loaded_model

    @property
    def _perception(self) -> Perception:
        self._prepare_model()
        return self._loaded_perception

    def _prepare_model(self) -> None:
        """What is slow or writes, before the transaction that loads it."""
        import blicket.models.kinds  # noqa: F401

        if "encoder" not in self._settings:  # a file of words alone has tabletop's, so it can take that model's vision
            check_device(self._device)
            with self._knowledge.transaction(write=True):
                if "encoder" not in self._settings:
                    self._knowledge.history.record(Origin.RELEARNED, "tabletop")
                    ModelFolder.read("tabletop").add_vision(self._knowledge)

    @per_model
    def _loaded_model(self) -> Model:
        from blicket.models.kinds import load_model

        return load_model(self._settings, self._knowledge.heads(), self._device)

    @per_model
    def _loaded_perception(self) -> Perception:
        own = self._loaded_model.perception
        return own if self._detector is None else replace(own, detector=self._detector)

    @contextmanager
    def _one_model(self) -> Iterator[None]:
        """For work of several transactions. What came of mixing two models, a result or an error, is refused."""
        if "encoder" not in self._settings:
            self._prepare_model()
        settings = self._settings
        try:
            yield
        except Exception:
            if self._settings is settings:
                raise
        if self._settings is not settings:
            raise ModelChanged

    def _predictor(self) -> Predictor:
        from blicket.reasoning.predicting import Predictor

        return Predictor(self._knowledge, lambda: self._model, self._knowledge.settings().get("operators", {}))

    def _vocabulary(self, facts: FactScene | None = None) -> Vocabulary:
        """The words for a scene of facts, or else for pictures and lessons. Use it within one transaction."""
        from blicket.ontology.scene_vocabulary import SceneVocabulary

        if facts is None:
            return WithTaughtRelations(self._own_vocabulary, self._knowledge)
        return SceneVocabulary(facts.vocabulary, self._knowledge)

    def _seen(self, picture: Picture | Scene) -> PictureScene:
        from blicket.engine.scene import PictureScene, Scene
        from blicket.perception.pictures import read_picture

        if not isinstance(picture, Scene):
            image = read_picture(picture)  # as in `see`
            return self._remember_file(self._perception.recall(image), picture)
        if not isinstance(picture, PictureScene):
            raise BlicketError("A scene of facts shows nothing to learn from. Teach from a picture.")
        model = self._model
        if picture.encoder == model.fingerprint:
            return picture
        return self._remember_file(model.adopt(picture), self._files.get(picture))


def facts_of(picture: Picture | Scene | None) -> FactScene | None:
    if picture is None or isinstance(picture, str | Path):
        return None  # without importing torch
    from blicket.engine.scene import FactScene

    return picture if isinstance(picture, FactScene) else None
