"""The recipe of the `tabletop` model: CLEVR's words, and no vision."""

import safetensors.numpy

from blicket.engine.scene import CLEVR_KINDS
from blicket.models.folder import ModelFolder
from blicket.ontology.knowledge import Relation

# Those of CLEVR's question generator, and British spellings. A looser one would take a name from the user.
SYNONYMS = {
    "sphere": ["ball"],
    "cube": ["block"],
    "large": ["big"],
    "small": ["tiny"],
    "metal": ["metallic", "shiny"],
    "rubber": ["matte"],
    "color": ["colour"],
    "gray": ["grey"],
}
RELATIONS = ["front", "behind"]  # every knowledge base has left and right


def tabletop() -> ModelFolder:
    facts = [(value, Relation.VALUE_OF, kind) for kind, values in CLEVR_KINDS.items() for value in values]
    words = {word: SYNONYMS.get(word, []) for word in [*(value for value, *_ in facts), *CLEVR_KINDS]}
    return ModelFolder({"relations": RELATIONS}, safetensors.numpy.save({}), words, facts, {})
