"""A model as files: what `blicket train` writes, and what a new knowledge base starts from."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.vocabulary import Role
from blicket.ontology.facts import Relation
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.migrations import WORDS_ONLY_SETTINGS

if TYPE_CHECKING:
    import numpy as np

BUNDLED = ("birds", "photos", "tabletop")
DEFAULT = "photos"
FORMAT_VERSION = 1


def model_name(model: str | os.PathLike[str]) -> str:
    """What a knowledge base remembers: a bundled model's name, or a folder's full path."""
    return model if isinstance(model, str) and model in BUNDLED else str(Path(model).expanduser().resolve())


@dataclass(frozen=True)
class ModelFolder:
    settings: dict[str, Any]
    heads: bytes
    words: dict[str, list[str]]
    """Each word's synonyms."""
    facts: list[tuple[str, Relation, str]]
    embeddings: dict[str, np.ndarray]

    @staticmethod
    def read(name: str) -> ModelFolder:
        """`name` is a bundled model's, or a folder's path."""
        import safetensors.numpy

        folder = Path(__file__).parent / name if name in BUNDLED else Path(name)
        if not (folder / "model.json").is_file():
            raise BlicketError(
                f'There is no model "{folder.name}". Choose {", ".join(BUNDLED)}, '
                "or a folder that `blicket train` wrote."
            )
        try:
            description = json.loads((folder / "model.json").read_bytes())
            if description["format"] > FORMAT_VERSION:
                raise BlicketError(f"The model in {folder} is of a newer format. Upgrade Blicket.")
            heads = (folder / "heads.safetensors").read_bytes()
            safetensors.numpy.load(heads)  # or a knowledge base would keep a damaged copy
            facts = [(subject, Relation(relation), other) for subject, relation, other in description["facts"]]
            words = dict(description["words"])
            if description["settings"] == WORDS_ONLY_SETTINGS:
                return replace(ModelFolder.read("tabletop"), words=words, facts=facts)
            embeddings = safetensors.numpy.load_file(folder / "concepts.safetensors")
            return ModelFolder(description["settings"], heads, words, facts, embeddings)
        except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise BlicketError(f"The model in {folder} is damaged: {error!r}. Train it again.") from None

    def write(self, folder: Path) -> None:
        import safetensors.numpy

        description = {
            "format": FORMAT_VERSION,
            "settings": self.settings,
            "words": self.words,
            "facts": self.facts,
        }
        (folder / "heads.safetensors").write_bytes(self.heads)
        (folder / "concepts.safetensors").write_bytes(safetensors.numpy.save(self.embeddings))
        (folder / "model.json").write_text(json.dumps(description) + "\n", "utf-8")

    def role(self, word: str) -> Role:
        return Role.ATTRIBUTE if word in self._attributes else Role.CONCEPT

    def install(self, knowledge: KnowledgeBase, name: str) -> None:
        """Fill a blank knowledge base."""
        event = knowledge.create(name, self.settings, self.heads)
        concepts = {word: knowledge.intern(word, self.role(word), event) for word in self.words}
        self.add_words(knowledge, concepts, event)
        for subject, relation, other in self.facts:
            knowledge.facts.add(concepts[subject], relation, concepts[other], event)

    def add_words(self, knowledge: KnowledgeBase, concepts: Mapping[str, int], event: int) -> None:
        """Give each word's concept its name, its embedding, and those of its synonyms that name nothing yet."""
        stored = set(knowledge.bundled_labels())
        synonyms = {synonym for word in concepts for synonym in self.words[word]}
        free = {synonym for synonym in synonyms if not knowledge.labelled(fold(synonym))}
        for word, concept in concepts.items():
            for label in (word, *(synonym for synonym in self.words[word] if synonym in free)):
                if (concept, label) not in stored:
                    knowledge.add_label(concept, label, event)
            if word in self.embeddings:
                knowledge.embeddings.replace(concept, Origin.BUNDLED, self.embeddings[word])

    @cached_property
    def _attributes(self) -> set[str]:
        return {other for _, relation, other in self.facts if relation is Relation.VALUE_OF}
