"""The recipe of `tabletop`: render, train the detector, encode what it finds, and pretrain the concepts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import safetensors.numpy
import safetensors.torch
import torch

from blicket.common.devices import find_device
from blicket.common.display import progress
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS, CLEVR_SYNONYMS
from blicket.engine.result import Value
from blicket.engine.scene import FactScene
from blicket.errors import BlicketError, attempt
from blicket.grammar.programs import Program
from blicket.grammar.questions import Question as EnglishQuestion
from blicket.learners.attribute_learner import AttributeLearner
from blicket.learners.attribute_training import Question, SceneConcepts
from blicket.models.folder import ModelFolder, model_name
from blicket.models.model import TabletopModel, pack_heads
from blicket.ontology.facts import Relation
from blicket.perception.detectors.tabletop import TabletopDetector
from blicket.perception.encoders.backbones import DINOV2_SMALL, load_backbone
from blicket.perception.encoders.context import ContextEncoder, context_fingerprint
from blicket.perception.pretrained import digest
from blicket.research.checkpoints import Stages
from blicket.research.datasets.tabletop.catalogue import Kinds
from blicket.research.datasets.tabletop.generation import generate_questions
from blicket.research.datasets.tabletop.shots import Shot, clevr_folder, read_asked, read_shots
from blicket.research.operator_training import with_attribute_operators
from blicket.research.rendering import cached_shots
from blicket.research.tabletop import concepts as pretraining
from blicket.research.tabletop import detecting
from blicket.research.tabletop.concepts import ByAnswers, ByLabels, Scenes
from blicket.research.tabletop.detections import see_all

SUPERVISIONS = ("labels", "answers")
RENDERED_SPLITS = ("clevr", "practice")
DETECTOR_PICTURES = 400  # per rendered split. The rest show concept training the detector's real errors.
OPERATOR_STEPS = 1000
QUESTIONS = 20  # about each rendered picture

RELATIONS = ["front", "behind"]  # every knowledge base has left and right


@dataclass(frozen=True)
class Plan:
    encoder: str = DINOV2_SMALL
    supervision: str = "labels"
    render: int = 1200
    detector_from: str | None = None
    fine_tune: bool = False
    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.supervision not in SUPERVISIONS:
            raise BlicketError(f'The supervision is "labels" or "answers", not "{self.supervision}".')


def train_tabletop(data: Path | None, out: Path, plan: Plan) -> dict[str, object]:
    given = [] if data is None else read_shots(clevr_folder(data), "train")
    kept = None if plan.detector_from is None else detector_of(plan.detector_from)
    count = math.ceil(plan.render / len(RENDERED_SPLITS))
    rendered = [cached_shots(split, count, plan.seed) for split in RENDERED_SPLITS]
    shots, device = [*given, *(shot for split in rendered for shot in split)], find_device(None)
    if not shots:
        raise BlicketError("There are no pictures to train on. Name a folder with --data, or a number with --render.")

    with Stages(out, asdict(plan) | {"data": data and data.resolve(), "pictures": len(shots)}, plan.seed) as stages:
        torch.manual_seed(plan.seed)
        detector = (kept or TabletopDetector()).to(device)
        if not kept:
            groups = [given, *(split[:DETECTOR_PICTURES] for split in rendered)]
            detecting.train_detector(detector, [*filter(None, groups)], stages, plan.steps or detecting.STEPS)
        encoder = ContextEncoder(load_backbone(plan.encoder).to(device), detector, context_fingerprint(plan.encoder))
        scenes = Scenes(see_all(shots, detector, encoder), _kinds(shots), device)
        supervision: pretraining.Supervision
        if plan.supervision == "labels":
            supervision = ByLabels(scenes)
        else:
            asked = {} if data is None else read_asked(clevr_folder(data), given)
            supervision = ByAnswers(scenes, _questions(shots, asked | _generated(rendered, plan.seed), scenes.kinds))
        torch.manual_seed(plan.seed)
        steps = plan.steps or pretraining.STEPS
        concepts = pretraining.pretrain(scenes, supervision, stages, steps, encoder if plan.fine_tune else None)
        model = _model(concepts, _kinds(given), detector, encoder, plan)
        model = _with_operators(model, concepts, scenes, steps)
        model.write(out)
    return {"model": str(out), "words": len(model.words), "embeddings": len(model.embeddings), "pictures": len(shots)}


def detector_of(name: str) -> TabletopDetector:
    folder = ModelFolder.read(model_name(name))
    if folder.settings.get("detector") != TabletopModel.DETECTOR:
        raise BlicketError(f'The model "{name}" has no tabletop detector. Name "tabletop", or a folder of that recipe.')
    heads = torch.nn.ModuleDict({"detector": (detector := TabletopDetector())})
    heads.load_state_dict(safetensors.torch.load(folder.heads), strict=False)
    return detector.eval()


def _with_operators(model: ModelFolder, concepts: SceneConcepts, scenes: Scenes, steps: int) -> ModelFolder:
    """Train the metaconcept operators on the model's own predictions, so that no labels are needed."""
    with torch.no_grad():
        points, values = concepts.space(scenes.features), concepts.judge(scenes.features)
    return with_attribute_operators(model, points, values, scenes.kinds, min(steps, OPERATOR_STEPS))


def _kinds(shots: Iterable[Shot]) -> Kinds:
    """CLEVR's words, and the others that the scenes have."""
    things = [thing for shot in shots for thing in shot.objects]
    return {
        kind: [*values, *sorted({thing[kind] for thing in things}.difference(values))]
        for kind, values in CLEVR_KINDS.items()
    }


def _generated(splits: Iterable[Sequence[Shot]], seed: int) -> dict[Shot, list[tuple[str, Value]]]:
    asked: dict[Shot, list[tuple[str, Value]]] = {}
    for shots in splits:
        named = {shot.picture.name: shot for shot in shots}
        for record in generate_questions((shot.record for shot in shots), _kinds(shots), QUESTIONS, seed):
            asked.setdefault(named[record["image_filename"]], []).append((record["question"], record["answer"]))
    return asked


def _questions(
    shots: Sequence[Shot], asked: Mapping[Shot, list[tuple[str, Value]]], kinds: Kinds
) -> list[list[Question]]:
    """Parse the English, so that the data set's programs are never used. Unparsable questions are dropped."""
    blank = dict.fromkeys(CLEVR_RELATIONS, torch.zeros(0, 0).numpy())
    vocabulary = FactScene(
        [], blank, {kind: tuple(values) for kind, values in kinds.items()}, CLEVR_SYNONYMS
    ).vocabulary

    def parse(text: str) -> Program:
        return EnglishQuestion.read(text, vocabulary).by_grammar()[0]

    questions = []
    for shot in progress(shots, "Reading the questions"):
        read = ((attempt(parse, text), answer) for text, answer in asked.get(shot, ()))
        questions.append([(program, answer) for program, answer in read if isinstance(program, Program)])
    return questions


def _model(
    concepts: SceneConcepts, known: Kinds, detector: TabletopDetector, encoder: ContextEncoder, plan: Plan
) -> ModelFolder:
    """The model, with only the words of `known`. The practice values are left out, for users to teach."""
    model = _words(known)
    embeddings = {word: vector for word, vector in concepts.embeddings().items() if word in model.words}
    fingerprint = f"{encoder.fingerprint}, tuned {digest(encoder.backbone)}" if plan.fine_tune else encoder.fingerprint
    heads = pack_heads(
        detector=detector,
        backbone=encoder.backbone if plan.fine_tune else None,
        projection=concepts.space,
        learner=AttributeLearner(torch.stack([*embeddings.values()]), concepts.sameness),
        relations=concepts.relations,
    )
    settings = TabletopModel.settings(plan.encoder, fingerprint, [*known]) | {"learned_relations": CLEVR_RELATIONS}
    vectors = {word: vector.numpy() for word, vector in embeddings.items()}
    return replace(model, settings=model.settings | settings, heads=heads, embeddings=vectors)


def _words(kinds: Mapping[str, Sequence[str]]) -> ModelFolder:
    """A model with only words. It has just CLEVR's synonyms, since any more would take names from the user."""
    facts = [(value, Relation.VALUE_OF, kind) for kind, values in kinds.items() for value in values]
    words = {word: [*CLEVR_SYNONYMS.get(word, ())] for word in [*(value for value, *_ in facts), *kinds]}
    return ModelFolder({"relations": RELATIONS}, safetensors.numpy.save({}), words, facts, {})
