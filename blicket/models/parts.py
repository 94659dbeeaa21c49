"""A user's own encoder, measure, learner and functions, and the names by which a model's settings record them.

Only names are stored, so the user passes the parts each time. Nothing here imports torch unless a measure or a learner
is given.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from blicket.common.lazy import lazy_imports
from blicket.errors import BlicketError, MissingPart
from blicket.models.folder import ModelFolder
from blicket.perception.detectors.choice import CUSTOM_PREFIX, CheckedDetector, Source

with lazy_imports(__name__):
    from blicket.engine import measures
    from blicket.learners import exemplars, lookup

if TYPE_CHECKING:
    from blicket.engine.measures import Measure
    from blicket.learners.learner import BaseLearner, Learner
    from blicket.perception import EncoderLike

Settings = dict[str, Any]

PARTS = ("encoder", "measure", "learner")
NO_HEADS = (8).to_bytes(8, "little") + b"{}".ljust(8)  # a safetensors file without tensors


def is_assembled(settings: Settings) -> bool:
    """Whether the model was put together from a user's parts, and not trained."""
    return "assembly" in settings


def has_own_encoder(settings: Settings) -> bool:
    return is_assembled(settings) and "encoder" in settings["parts"]


@dataclass(frozen=True)
class Functions:
    """Those that were given, by name. Each takes rows of boxes, as the functions of an `Executor` do."""

    concepts: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    relations: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    def concept(self, name: str) -> Callable[..., Any]:
        if name not in self.concepts:
            raise MissingPart.not_given("concept_function", name)
        return self.concepts[name]

    def relation(self, name: str) -> Callable[..., Any]:
        if name not in self.relations:
            raise MissingPart.not_given("relation_function", name)
        return self.relations[name]


@dataclass(frozen=True)
class OwnParts:
    """Those that were given. A built-in measure or learner may be its name."""

    encoder: EncoderLike | None = None
    measure: Measure | str | None = None
    learner: Learner | type[Learner] | str | None = None

    @classmethod
    def checked(
        cls,
        encoder: EncoderLike | None,
        measure: str | Measure | type[Measure] | None,
        learner: str | Learner | type[Learner] | None,
    ) -> OwnParts:
        if isinstance(encoder, type):
            raise BlicketError(
                f"The encoder {encoder.__name__} is a class. Pass an instance: `{encoder.__name__}(...)`."
            )
        name = getattr(encoder, "name", None)
        is_encoder = callable(encoder) and isinstance(name, str) and name.strip()
        if encoder is not None and not is_encoder:
            raise BlicketError(
                f"{encoder!r} is no encoder. Pass an object that has a `name`, and that is called as "
                "`encoder(image, boxes)`."
            )
        found = None if measure is None else measures.find_measure(measure)
        if learner is not None:
            lookup.find_learner(learner, found)
            learner = lookup.untrained_name(learner) or learner
        return cls(encoder, None if found is None else _built_in_name(found) or found, learner)

    @property
    def names(self) -> dict[str, str]:
        """By the sort of part. Those that need the user's code begin with `CUSTOM_PREFIX`."""
        given = zip(PARTS, (self.encoder, self.measure, self.learner), strict=True)
        return {sort: _name(part) for sort, part in given if part is not None}

    def completed(self, settings: Settings) -> OwnParts:
        """With the parts that the settings have and these lack. Raises if one of those is the user's code."""
        lacking = {sort: name for sort, name in settings.get("parts", {}).items() if sort not in self.names}
        for sort, name in lacking.items():
            if name.startswith(CUSTOM_PREFIX):
                raise MissingPart.not_given(sort, name.removeprefix(CUSTOM_PREFIX))
        return replace(self, **lacking)

    def fit(self, settings: Settings) -> bool:
        return bool(self.names.items() <= settings.get("parts", {}).items())

    def required_by(self, settings: Settings) -> OwnParts:
        """All the parts of a model with these settings. Raises if one is missing, or if another is given."""
        for sort, name in self.names.items():
            if name != settings.get("parts", {}).get(sort):
                stored = settings[sort].removeprefix(CUSTOM_PREFIX)
                remedy = "with that one" if sort in settings.get("parts", {}) else f"without `{sort}=`"
                raise MissingPart(
                    f'This knowledge base was made with the {sort} "{stored}", and not with '
                    f'"{name.removeprefix(CUSTOM_PREFIX)}". Open it {remedy}, or call `relearn()` to learn its words '
                    "anew with the parts that you gave.",
                    sort,
                    stored,
                )
        return self.completed(settings)

    def applied_to(self, folder: ModelFolder, detector: Source | None) -> ModelFolder:
        """The model with these parts in place of its own.

        Its embeddings, relations and metaconcept operators were trained for the parts that it loses, so they go too.
        Its words and facts stay unless the encoder is replaced.
        """
        if not (names := self.names):
            return folder
        base = folder.settings
        settings = {key: base[key] for key in ("detector", "encoder", "features", "subject")}
        # No release has a trained model with such a learner, so one that knows nothing of parts refuses the file.
        learner = self.scorer()
        settings["measure"] = names.get("measure") or _built_in_name(learner.measure) or _class_name(learner.measure)
        settings["learner"] = names.get("learner") or learner.name
        settings |= {"parts": names, "assembly": uuid.uuid4().hex}
        if self.encoder is None:
            return replace(folder, settings=settings | {"base": base}, embeddings={})
        settings["encoder"] = settings["features"] = names["encoder"]
        if isinstance(detector, CheckedDetector):
            settings["detector"] = str(detector)
        if settings["detector"] == "tabletop":  # this detector is among the heads
            return ModelFolder(settings | {"base": base}, folder.heads, {}, [], {})
        return ModelFolder(settings, NO_HEADS, {}, [], {})

    def scorer(self) -> BaseLearner:
        """The learner with its measure, and defaults for whichever of the two is not given."""
        learner, measure = self.learner, self.measure
        if self.encoder is not None and measure is None:
            if learner is None:
                learner = exemplars.ExemplarLearner
            elif not lookup.brings_measure(learner):
                measure = exemplars.RelativeDistance()
        return lookup.find_learner(learner, measure)


def _built_in_name(measure: Measure) -> str | None:
    names = {kind: name for name, kind in measures.MEASURES.items()}
    return names[type(measure)] if measures.is_built_in(measure) else None


def _name(part: object) -> str:
    """A part's own `name`, or else its class's."""
    if isinstance(part, str):
        return part
    name = getattr(part, "name", None)
    return CUSTOM_PREFIX + (name if isinstance(name, str) else _class_name(part))


def _class_name(part: object) -> str:
    return (part if isinstance(part, type) else type(part)).__name__
