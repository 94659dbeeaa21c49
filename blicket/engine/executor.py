"""The executor: the module that compiles and runs programs."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from blicket.engine import backends
from blicket.engine.compiler import compile_tape
from blicket.engine.given import Function, concept_scores, fact_scores, relation_scores
from blicket.engine.measures import Measure, find_measure
from blicket.engine.metaconcepts import Operator, verify
from blicket.engine.result import Result
from blicket.engine.scene import FactScene, Scene
from blicket.engine.tape import Tape
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.errors import BlicketError
from blicket.grammar.operations import sameness
from blicket.grammar.programs import Program

Value = TypeVar("Value")


class Executor(nn.Module):
    """Runs batches of programs on embedded objects. Its parameters are the concepts' embeddings.

    It picks one object of a set softly after `train()`, and by argmax after `eval()`.

    Args:
        measure: How an object is scored under a concept: a `Measure`, its class, or a built-in one's name.
        dim: The length of an object's embedding.
        kinds: Each attribute's values, such as `{"color": ["red", "blue"]}`.
        relations: The relations that have embeddings.
        concepts: Further concepts, which belong to no attribute.
        metaconcepts: Each gets an operator for `MetaVerify`, whose weights are parameters too.
        concept_functions: Concepts without embeddings. Each function gives bools or probabilities.
        relation_functions: Likewise for relations.
        backend: "auto", "reference", "torch" or "fused".

    >>> executor = Executor("box", dim=8, concept_functions={"high": lambda objects: objects[:, 0] > 0})
    >>> tape = executor.compile([Program.parse("Count(Filter(Scene(), high))")], sizes=[3])
    >>> executor(tape, torch.eye(3, 8)).values()
    [1]
    """

    def __init__(
        self,
        measure: str | Measure | type[Measure] = "box",
        dim: int = 100,
        *,
        kinds: Mapping[str, Sequence[str]] | None = None,
        relations: Sequence[str] = (),
        concepts: Sequence[str] = (),
        metaconcepts: Sequence[str] = (),
        concept_functions: Mapping[str, Function] | None = None,
        relation_functions: Mapping[str, Function] | None = None,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        backends.check_backend(backend)
        if isinstance(dim, bool) or not isinstance(dim, int | np.integer) or dim < 1:
            raise BlicketError(f"`dim` must be a whole number above 0, not {dim!r}.")
        kinds = _mapping("kinds", kinds)
        self._concept_functions = _mapping("concept_functions", concept_functions)
        self._relation_functions = _mapping("relation_functions", relation_functions)
        for names in (concepts, relations, metaconcepts, *kinds.values()):
            if (
                isinstance(names, str | set | frozenset)  # a set's order, and so the rows', differs by process
                or not isinstance(names, Collection)
                or not all(isinstance(n, str) for n in names)
            ):
                raise BlicketError(f"Expected a list of names, not {names!r}.")
        functions = [*self._concept_functions.values(), *self._relation_functions.values()]
        if not all(map(callable, functions)):
            raise BlicketError("`concept_functions` and `relation_functions` map names to functions.")
        self._networks = nn.ModuleList(function for function in functions if isinstance(function, nn.Module))

        self._measure, self._dim, self.backend = find_measure(measure), int(dim), backend
        given = self._concept_functions, self._relation_functions
        self._words = Words(concepts, kinds, relations, *given, metaconcepts=metaconcepts)
        self.concept_embeddings = nn.Parameter(self._measure.prior(len(self.concepts), dim))
        self.relation_embeddings = nn.Parameter(self._measure.prior(len(self.relations), dim))
        self.metaconcept_operators = nn.ModuleList(map(Operator, self.metaconcepts))
        self._shapes = self.concept_embeddings.shape, self.relation_embeddings.shape

    @property
    def measure(self) -> Measure:
        return self._measure

    @property
    def dim(self) -> int:
        return self._dim

    @property
    def concepts(self) -> list[str]:
        """The names of the rows of `concept_embeddings`."""
        return [name for name in self._words.concepts if name not in self._concept_functions]

    @property
    def relations(self) -> list[str]:
        """The names of the rows of `relation_embeddings`: those given, then `same_KIND` for each kind."""
        return [name for name in self._words.relations if name not in self._relation_functions]

    @property
    def metaconcepts(self) -> list[str]:
        """The names of `metaconcept_operators`."""
        return [*self._words.metaconcepts]

    def compile(  # type: ignore[override]
        self, programs: Sequence[Program], sizes: Sequence[int], scenes: Sequence[int] | None = None
    ) -> Tape:
        """Lay out a batch of programs as a tape, which can be run many times.

        Args:
            programs: Programs in this executor's words.
            sizes: The number of objects in each scene.
            scenes: The scene that each program is about. By default, program i is about scene i.
        """
        return compile_tape(programs, self._words, sizes, scenes)

    def forward(
        self, tape: Tape, objects: Tensor | Sequence[Scene], pairs: Tensor | None = None, *, data: Tensor | None = None
    ) -> Result:
        """Run a tape. The result is differentiable in the embeddings and the inputs.

        Args:
            tape: From `compile`.
            objects: [N, dim], with the scenes end to end. Or a list of scenes of facts.
            pairs: Needed for embedded relations. As [N, 2, dim], it embeds object j, seen from the anchor i, as
                pairs[i, 0] + pairs[j, 1]. As [P, dim], it holds each scene's [anchors, others, dim], flattened.
            data: [N, ...], for the concept and relation functions. By default they get `objects`.
        """
        backends.check_backend(self.backend)
        if not isinstance(tape, Tape) or tape.words != self._words:
            raise BlicketError("The first argument must be a tape from `compile` of an executor with these words.")
        if isinstance(objects, Tensor):
            world = self._embeddings(tape, objects, pairs, objects if data is None else data)
        else:
            world = self._facts(tape, objects, data)
        if tape.word_questions:
            world = world._replace(verdicts=self._verdicts(tape, world.concepts))
        return Result(tape, backends.run(tape, world, self.backend, soft=self.training))

    def entailment(self, specific: str, general: str) -> Tensor:
        """The probability that what falls under one concept, or one relation, falls under the other."""
        for names, embeddings in ((self.concepts, self.concept_embeddings), (self.relations, self.relation_embeddings)):
            if specific in names and general in names:
                both = embeddings[[names.index(specific), names.index(general)]]
                if not both.isfinite().all():
                    raise BlicketError(f"The embedding of {specific!r} or {general!r} holds NaN or infinite numbers.")
                return self._measure.entailment(*both).exp()
        raise BlicketError(f"{specific!r} and {general!r} must both be in `.concepts`, or both in `.relations`.")

    def _verdicts(self, tape: Tape, like: Tensor) -> Tensor:
        concepts = _checked("concept_embeddings", self.concept_embeddings, like.device, like.dtype, self._shapes[0])
        with torch.autocast(like.device.type, enabled=False):
            verdicts = verify(tape, self.metaconcept_operators, self._measure, concepts)
        if not (concepts.isfinite().all() & verdicts.isfinite().all()):
            raise BlicketError("`concept_embeddings` or `metaconcept_operators` hold NaN or infinite numbers.")
        return verdicts

    def _facts(self, tape: Tape, scenes: Sequence[Scene], data: Tensor | None) -> World:
        if not isinstance(scenes, list | tuple) or not all(isinstance(scene, FactScene) for scene in scenes):
            raise BlicketError("`objects` must be a tensor, or a list of scenes of facts.")
        if [len(scene) for scene in scenes] != tape.scene_sizes.tolist():
            raise BlicketError("The scenes do not have the sizes that the tape was compiled for.")
        for kind, values in self._words.kinds.items():
            same = sameness(kind)
            stated = same not in self._relation_functions and self._words.relations[same] in tape.relations_used
            if stated and not self._concept_functions.keys().isdisjoint(values):
                raise BlicketError(f'Facts cannot settle "{same}", whose values are functions. Give it a function too.')
        like = self.concept_embeddings.to(_precision(self.concept_embeddings))
        concepts, relations = (scores.to(like) for scores in fact_scores(tape, scenes, self._relation_functions))
        if self._concept_functions or self._relation_functions:
            given_concepts, given_relations = self._functions(tape, data, like)
            concepts[len(self.concepts) :], relations[len(self.relations) :] = given_concepts, given_relations
        return World.given(concepts, relations)

    def _embeddings(self, tape: Tape, objects: Tensor, pairs: Tensor | None, data: Tensor) -> World:
        concepts, relations, dim = self.concept_embeddings, self.relation_embeddings, self._dim
        like = _checked("concept_embeddings", concepts, concepts.device, _precision(concepts, objects), self._shapes[0])
        form = like.device, like.dtype
        objects = _checked("objects", objects, *form, (tape.object_count, dim))
        if pairs is not None:
            pairs = _checked("pairs", pairs, *form, (tape.object_count, 2, dim), (tape.pair_count, dim))
        elif tape.relations_used and tape.relations_used[0] < len(relations):
            raise BlicketError(
                f'The programs use the relation "{self.relations[tape.relations_used[0]]}": give `pairs`.'
            )
        else:
            pairs = objects.new_empty(0, dim)
        embeddings = like, _checked("relation_embeddings", relations, *form, self._shapes[1])
        return World(self._measure, objects, pairs, *embeddings, *self._functions(tape, data, like))

    def _functions(self, tape: Tape, data: Tensor | None, like: Tensor) -> tuple[Tensor, Tensor]:
        if not isinstance(data, Tensor) or data.shape[:1] != (tape.object_count,):
            raise BlicketError(
                f"The functions need `data`: a tensor with a row for each of {tape.object_count} objects."
            )
        return (
            concept_scores(tape, self._concept_functions, data, like),
            relation_scores(tape, self._relation_functions, data, like),
        )


def _mapping(name: str, given: Mapping[str, Value] | None) -> dict[str, Value]:
    if given is not None and not (isinstance(given, Mapping) and all(isinstance(key, str) for key in given)):
        raise BlicketError(f"`{name}` must be a dict whose keys are names, not {given!r}.")
    return dict(given or {})


def _precision(*tensors: Tensor) -> torch.dtype:
    """Log probabilities need more than half precision."""
    return torch.float64 if torch.float64 in [tensor.dtype for tensor in tensors] else torch.float32


def _checked(name: str, tensor: Tensor, device: torch.device, dtype: torch.dtype, *shapes: tuple[int, ...]) -> Tensor:
    if not isinstance(tensor, Tensor) or tensor.layout != torch.strided or tensor.is_nested or tensor.is_complex():
        raise BlicketError(f"`{name}` must be a dense tensor of real numbers.")
    if tensor.shape not in shapes:
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise BlicketError(f"`{name}` must be a tensor of shape {wanted}, not {list(tensor.shape)}.")
    if tensor.device != device:
        raise BlicketError(f"`{name}` is on {tensor.device}, but the executor is on {device}.")
    return tensor if tensor.dtype == dtype else tensor.to(dtype)
