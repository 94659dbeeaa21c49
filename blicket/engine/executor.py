"""The executor: the module that compiles and runs programs."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from blicket.engine import backends
from blicket.engine.arguments import check_given, check_words, checked_mapping, checked_tensor
from blicket.engine.compiler import compile_tape
from blicket.engine.exact.inference import off_tape
from blicket.engine.exact.stated import Stated, checked
from blicket.engine.given import Function, concept_scores, fact_scores, needs_of, relation_scores, stated_facts
from blicket.engine.measures import Measure, find_measure
from blicket.engine.metaconcepts import Operator, verify
from blicket.engine.result import Result
from blicket.engine.running import NOTHING, answer
from blicket.engine.scene import FactScene, Scene
from blicket.engine.sharing import OFF_TAPE
from blicket.engine.tape import Tape, once
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.errors import BlicketError
from blicket.grammar.operations import sameness
from blicket.grammar.programs import Program


class Executor(nn.Module):
    """Runs batches of programs on embedded objects, probabilities or facts. Its parameters are the words' embeddings.

    It picks one object of a set softly after `train()`, and by argmax after `eval()`.

    Args:
        measure: How an object is scored under a concept: a `Measure`, its class, or a built-in one's name.
        dim: The length of an object's embedding.
        kinds: Each attribute's values, such as `{"color": ["red", "blue"], "digit": range(10)}`.
        relations: The relations that have embeddings.
        concepts: Further concepts, which belong to no attribute.
        metaconcepts: Each gets an operator for `MetaVerify`, whose weights are parameters too.
        concept_functions: Concepts without embeddings. Each function gives bools or probabilities.
        relation_functions: Likewise for relations.
        quantities: Attributes that are measured, such as a width. Each call gives their numbers.
        rules: Datalog. A head with one variable is a concept, and one with two a relation.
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
        kinds: Mapping[str, Sequence[str | float]] | None = None,
        relations: Sequence[str] = (),
        concepts: Sequence[str] = (),
        metaconcepts: Sequence[str] = (),
        concept_functions: Mapping[str, Function] | None = None,
        relation_functions: Mapping[str, Function] | None = None,
        quantities: Sequence[str] = (),
        rules: str | None = None,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        backends.check_backend(backend)
        if isinstance(dim, bool) or not isinstance(dim, int | np.integer) or dim < 1:
            raise BlicketError(f"`dim` must be a whole number above 0, not {dim!r}.")
        kinds = checked_mapping("kinds", kinds)
        self._concept_functions = checked_mapping("concept_functions", concept_functions)
        self._relation_functions = checked_mapping("relation_functions", relation_functions)
        check_words(kinds, quantities, concepts, relations, metaconcepts)
        functions = [*self._concept_functions.values(), *self._relation_functions.values()]
        if not all(map(callable, functions)):
            raise BlicketError("`concept_functions` and `relation_functions` map names to functions.")
        # Registered, so that functions which are networks are trained and moved with the executor.
        self._networks = nn.ModuleList(function for function in functions if isinstance(function, nn.Module))

        self._measure, self._dim, self.backend = find_measure(measure), int(dim), backend
        given = self._concept_functions, self._relation_functions
        words = partial(Words, concepts, kinds, relations, *given, metaconcepts=metaconcepts, quantities=quantities)
        self._words = words(rules=None if rules is None else words().checked_rules(rules))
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
        tape = compile_tape(programs, self._words, sizes, scenes)
        if OFF_TAPE in tape.sharing.tobytes():
            off_tape(tape)  # which checks the types of their words
        return tape

    def forward(
        self,
        tape: Tape,
        objects: Tensor | Sequence[Scene] | None = None,
        pairs: Tensor | None = None,
        *,
        data: Tensor | None = None,
        probabilities: Mapping[str, Any] | None = None,
        quantities: Mapping[str, Any] | None = None,
    ) -> Result:
        """Run a tape. The result is differentiable in the embeddings and the inputs.

        Args:
            tape: From `compile`.
            objects: [N, dim], with the scenes end to end. Or a list of scenes of facts.
            pairs: Needed for embedded relations. As [N, 2, dim], it embeds object j, seen from the anchor i, as
                pairs[i, 0] + pairs[j, 1]. As [P, dim], it holds each scene's [anchors, others, dim], flattened.
            data: [N, ...], for the concept and relation functions. By default they get `objects`.
            probabilities: By word, in place of its embedding: [N] for a concept, [N, values] for an attribute, and [P]
                for a relation, or its list of (x, y, probability), or (pairs [E, 2], probabilities [E]).
            quantities: By name, [N]. NaN says that an object has none. Scenes with different quantities each need
                a circuit of their own, which takes a millisecond or more.
        """
        backends.check_backend(self.backend)
        if not (isinstance(tape, Tape) and (tape.words is self._words or tape.words == self._words)):
            raise BlicketError("The first argument must be a tape from `compile` of an executor with these words.")
        world: World | None
        if objects is None and probabilities is None and quantities is None:
            raise BlicketError("`objects` must be a tensor, or a list of scenes of facts. Or give `probabilities`.")
        if objects is None:
            stated = self._stated(tape, NOTHING, probabilities, quantities, None)
            world = self._unembedded(tape, stated, data)
        elif isinstance(objects, Tensor):
            world = self._embeddings(tape, objects, pairs, objects if data is None else data)
            stated = self._stated(tape, NOTHING, probabilities, quantities, world.concepts)
            if pairs is None and (tape.relations_used or OFF_TAPE in tape.sharing.tobytes()):
                check_given(tape, stated, self._shapes, has_objects=True)
        else:
            has_functions = self._concept_functions or self._relation_functions
            if not (has_functions or probabilities) and tape.sharing.any() and _are_certain(objects):
                tape = once(tape, _as_stated)  # before scoring, since it may read words that factoring dropped
            world = self._facts(tape, objects, data)
            facts = stated_facts(tape, objects, world.concepts, {**self._concept_functions, **self._relation_functions})  # type: ignore[arg-type]
            stated = self._stated(tape, facts, probabilities, quantities, world.concepts)
        if self._words.quantities and (missing := needs_of(tape).quantities - stated.quantities.keys()):
            raise BlicketError(f'The programs use "{min(missing)}": give its numbers in `quantities`.')
        if world and tape.word_questions:
            world = world._replace(verdicts=self._verdicts(tape, world.concepts))
        return answer(tape, world, stated, self.backend, self.training)

    def entailment(self, specific: str, general: str) -> Tensor:
        """The probability that what falls under one concept, or one relation, falls under the other."""
        for names, embeddings in ((self.concepts, self.concept_embeddings), (self.relations, self.relation_embeddings)):
            if specific in names and general in names:
                both = embeddings[[names.index(specific), names.index(general)]]
                if not both.isfinite().all():
                    raise BlicketError(f"The embedding of {specific!r} or {general!r} holds NaN or infinite numbers.")
                return self._measure.entailment(*both).exp()
        raise BlicketError(f"{specific!r} and {general!r} must both be in `.concepts`, or both in `.relations`.")

    def _stated(self, tape: Tape, facts: Stated, probabilities: Any, quantities: Any, like: Tensor | None) -> Stated:
        if probabilities is None and quantities is None:
            return facts
        probabilities = {} if probabilities is None else probabilities
        quantities = {} if quantities is None else quantities
        stated = checked(tape, probabilities, quantities, like, self._relation_functions)
        if facts is NOTHING:
            return stated
        alike = tuple(pair for pair in dict(facts.alike + stated.alike).items() if pair[0] not in probabilities)
        merged = {**facts.chances, **stated.chances}, {**facts.quantities, **stated.quantities}
        is_certain = facts.is_certain and not stated.chances
        return Stated(*merged, alike, is_certain, stated.like, facts.partial + stated.partial)

    def _unembedded(self, tape: Tape, stated: Stated, data: Tensor | None) -> World | None:
        """The embedded words keep their numbers, by rows that nothing reads."""
        check_given(tape, stated, self._shapes, has_objects=False)
        if tape.is_all_off and not (self._concept_functions or self._relation_functions or tape.word_questions):
            return None
        concepts, relations = (stated.like.new_zeros(shape[0], 2) for shape in self._shapes)
        return World.given(*self._functions(tape, data, stated.like))._replace(concepts=concepts, relations=relations)

    def _verdicts(self, tape: Tape, like: Tensor) -> Tensor:
        concepts = checked_tensor(
            "concept_embeddings", self.concept_embeddings, like.device, like.dtype, self._shapes[0]
        )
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
            stated = same not in self._relation_functions and self._words.relations[same] in needs_of(tape).relations
            if stated and not self._concept_functions.keys().isdisjoint(values):
                raise BlicketError(f'Facts cannot settle "{same}", whose values are functions. Give it a function too.')
        like = self.concept_embeddings.to(_precision(self.concept_embeddings, self.relation_embeddings))
        concepts, relations = (scores.to(like) for scores in fact_scores(tape, scenes, self._relation_functions))
        if self._concept_functions or self._relation_functions:
            given_concepts, given_relations = self._functions(tape, data, like)
            concepts[len(self.concepts) :], relations[len(self.relations) :] = given_concepts, given_relations
        return World.given(concepts, relations)

    def _embeddings(self, tape: Tape, objects: Tensor, pairs: Tensor | None, data: Tensor) -> World:
        concepts, relations, dim = self.concept_embeddings, self.relation_embeddings, self._dim
        like = checked_tensor(
            "concept_embeddings", concepts, concepts.device, _precision(concepts, objects), self._shapes[0]
        )
        form = like.device, like.dtype
        objects = checked_tensor("objects", objects, *form, (tape.object_count, dim))
        if pairs is not None:
            pairs = checked_tensor("pairs", pairs, *form, (tape.object_count, 2, dim), (tape.pair_count, dim))
        else:
            pairs = objects.new_empty(0, dim)
        embeddings = like, checked_tensor("relation_embeddings", relations, *form, self._shapes[1])
        return World(self._measure, objects, pairs, *embeddings, *self._functions(tape, data, like))

    def _functions(self, tape: Tape, data: Tensor | None, like: Tensor) -> tuple[Tensor, Tensor]:
        if not (self._concept_functions or self._relation_functions):
            form = like.dtype, like.device
            return _no_rows(tape.object_count, *form), _no_rows(tape.pair_count, *form)
        if not isinstance(data, Tensor) or data.shape[:1] != (tape.object_count,):
            raise BlicketError(
                f"The functions need `data`: a tensor with a row for each of {tape.object_count} objects."
            )
        return (
            concept_scores(tape, self._concept_functions, data, like),
            relation_scores(tape, self._relation_functions, data, like),
        )


def _are_certain(scenes: Any) -> bool:
    return isinstance(scenes, list | tuple) and all(isinstance(s, FactScene) and not s.has_doubts for s in scenes)


def _as_stated(tape: Tape) -> Tape:
    """Certain facts need no exclusion, and may give an object two values of an attribute."""
    return compile_tape(tape.programs, tape.words.inclusive, tape.scene_sizes.tolist(), tape.scenes.tolist())


def _precision(first: Tensor, second: Tensor) -> torch.dtype:
    """Log probabilities need more than half precision."""
    return torch.float64 if first.dtype is torch.float64 or second.dtype is torch.float64 else torch.float32


@lru_cache(256)
def _no_rows(columns: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Kept, since making one takes as long as a program does."""
    with torch.inference_mode(False):
        return torch.empty(0, columns, dtype=dtype, device=device)
