"""The words of the `tabletop` model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import safetensors.numpy

from blicket.engine.scene import CLEVR_KINDS, CLEVR_SYNONYMS
from blicket.models.folder import ModelFolder
from blicket.ontology.knowledge import Relation

RELATIONS = ["front", "behind"]  # every knowledge base has left and right


def words_only(kinds: Mapping[str, Sequence[str]]) -> ModelFolder:
    """With the synonyms of CLEVR's generator and no looser ones, which would take a name from the user."""
    facts = [(value, Relation.VALUE_OF, kind) for kind, values in kinds.items() for value in values]
    words = {word: [*CLEVR_SYNONYMS.get(word, ())] for word in [*(value for value, *_ in facts), *kinds]}
    return ModelFolder({"relations": RELATIONS}, safetensors.numpy.save({}), words, facts, {})


def write_words(out: Path) -> dict[str, object]:
    """What can be built without data. Its knowledge bases take the bundled model's vision."""
    model = words_only(CLEVR_KINDS)
    model.write(out)
    note = "Only the words were written. To train on pictures, add --supervision labels or --supervision answers."
    return {"model": str(out), "words": len(model.words), "embeddings": 0, "note": note}
