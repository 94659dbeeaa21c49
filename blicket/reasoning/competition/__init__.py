"""How the words of a knowledge base bear on each other, when they are scored on the same objects."""

from blicket.models.kinds import AttributeModel, BoxModel, FormModel, PaperModel
from blicket.models.model import Model
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.competition.attributes import Exclusion
from blicket.reasoning.competition.base import Competition
from blicket.reasoning.competition.boxes import Rivalry
from blicket.reasoning.competition.forms import FormRivalry
from blicket.reasoning.competition.papers import Independence

_RULES: dict[type[Model], type[Competition]] = {
    FormModel: FormRivalry,
    AttributeModel: Exclusion,
    BoxModel: Rivalry,
    PaperModel: Independence,
}


def competition(knowledge: KnowledgeBase, model: Model, neighbourhoods: Neighbourhoods) -> Competition:
    return _RULES[type(model)](knowledge, model, neighbourhoods)
