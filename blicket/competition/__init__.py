"""How the words of a knowledge base bear on each other, when they are scored on the same objects."""

from blicket.competition.attributes import Exclusion
from blicket.competition.base import Competition
from blicket.competition.boxes import Rivalry
from blicket.competition.forms import FormRivalry
from blicket.competition.papers import Independence
from blicket.models.kinds import AttributeModel, BoxModel, FormModel, PaperModel
from blicket.models.model import Model
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import KnowledgeBase

_RULES: dict[type[Model], type[Competition]] = {
    FormModel: FormRivalry,
    AttributeModel: Exclusion,
    BoxModel: Rivalry,
    PaperModel: Independence,
}


def competition(knowledge: KnowledgeBase, model: Model, neighbourhoods: Neighbourhoods) -> Competition:
    return _RULES[type(model)](knowledge, model, neighbourhoods)
