"""The engine's public face."""

from collections.abc import Mapping, Sequence

from torch import Tensor, nn

from blicket.engine import backends
from blicket.engine.measures import Measure, find_measure
from blicket.engine.result import Result
from blicket.engine.scene import FactScene, Scene
from blicket.engine.tape import Tape, compile_tape
from blicket.engine.words import Words
from blicket.engine.world import Embeddings, Scores, fact_scores
from blicket.errors import BlicketError
from blicket.grammar.programs import Program


class Executor(nn.Module):
    """Runs batches of programs on embedded objects. Its parameters are the concepts' embeddings.

    `kinds` maps each attribute to its values; `concepts` are further words that belong to no attribute.
    It picks one object of a set softly after `train()`, and by argmax after `eval()`.

    >>> import torch
    >>> executor = Executor("box", dim=8, kinds={"color": ["red", "blue"]})
    >>> tape = executor.compile([Program.parse("Count(Scene())")], sizes=[3])
    >>> executor(tape, torch.zeros(3, 8)).values()
    [3]
    """

    def __init__(
        self,
        measure: str | Measure | type[Measure] = "box",
        dim: int = 100,
        *,
        kinds: Mapping[str, Sequence[str]] | None = None,
        relations: Sequence[str] = (),
        concepts: Sequence[str] = (),
        backend: str = "auto",
    ) -> None:
        super().__init__()
        backends.check_backend(backend)
        if not isinstance(dim, int) or dim < 1:
            raise BlicketError(f"`dim` must be a whole number above 0, not {dim!r}.")
        kinds = kinds or {}
        for names in (concepts, relations, *kinds.values()):
            if isinstance(names, str) or not all(isinstance(name, str) for name in names):
                raise BlicketError(f"Expected a list of names, not {names!r}.")
        self.measure, self.dim, self.backend = find_measure(measure), dim, backend
        self._words = Words(concepts, kinds, relations)
        self.concept_embeddings = nn.Parameter(self.measure.prior(len(self._words.concepts), dim))
        self.relation_embeddings = nn.Parameter(self.measure.prior(len(self._words.relations), dim))

    @property
    def concepts(self) -> list[str]:
        """The names of the rows of `concept_embeddings`."""
        return list(self._words.concepts)

    @property
    def relations(self) -> list[str]:
        """The names of the rows of `relation_embeddings`: those given, then `same_KIND` for each kind."""
        return list(self._words.relations)

    def compile(  # type: ignore[override]
        self, programs: Sequence[Program], sizes: Sequence[int], scenes: Sequence[int] | None = None
    ) -> Tape:
        """`sizes` counts each scene's objects. Program i is about scene `scenes[i]`, by default scene i."""
        return compile_tape(programs, self._words, sizes, scenes)

    def forward(self, tape: Tape, objects: Tensor | Sequence[Scene], pairs: Tensor | None = None) -> Result:
        """`objects` [N, dim] holds the scenes end to end, or is a list of scenes of facts.

        `pairs` [N, 2, dim] embeds object j, seen from the anchor i, as pairs[i, 0] + pairs[j, 1].
        """
        backends.check_backend(self.backend)
        if not isinstance(tape, Tape) or tape.words != self._words:
            raise BlicketError("The first argument must be a tape from `compile` of an executor with these words.")
        world = self._embeddings(tape, objects, pairs) if isinstance(objects, Tensor) else self._facts(tape, objects)
        return Result(tape, backends.run(tape, world, self.backend, soft=self.training))

    def _facts(self, tape: Tape, scenes: Sequence[Scene]) -> Scores:
        facts = [scene for scene in scenes if isinstance(scene, FactScene)]
        if len(facts) != len(scenes):
            raise BlicketError("`objects` must be a tensor, or a list of scenes of facts.")
        if [len(scene) for scene in facts] != tape.scene_sizes.tolist():
            raise BlicketError("The scenes do not have the sizes that the tape was compiled for.")
        return Scores(*(scores.to(self.concept_embeddings) for scores in fact_scores(tape, facts)))

    def _embeddings(self, tape: Tape, objects: Tensor, pairs: Tensor | None) -> Embeddings:
        objects = self._checked("objects", objects, (tape.object_count, self.dim))
        if pairs is not None:
            pairs = self._checked("pairs", pairs, (tape.object_count, 2, self.dim))
        elif len(tape.relations_used):
            raise BlicketError(
                f'The programs use the relation "{self.relations[tape.relations_used[0]]}": give `pairs`.'
            )
        width = self.concept_embeddings.shape[-1]
        return Embeddings(
            self.measure,
            objects,
            objects.new_empty(0, 2, self.dim) if pairs is None else pairs,
            self._checked("concept_embeddings", self.concept_embeddings, (len(self._words.concepts), width)),
            self._checked("relation_embeddings", self.relation_embeddings, (len(self._words.relations), width)),
        )

    def _checked(self, name: str, tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
        like = self.concept_embeddings
        if not isinstance(tensor, Tensor) or tensor.shape != shape:
            found = list(tensor.shape) if isinstance(tensor, Tensor) else type(tensor).__name__
            raise BlicketError(f"`{name}` must be a tensor of shape {list(shape)}, not {found}.")
        if tensor.device != like.device:
            raise BlicketError(f"`{name}` is on {tensor.device}, but the executor is on {like.device}.")
        tensor = tensor.to(like.dtype)
        if not tensor.detach().sum().isfinite():
            raise BlicketError(f"`{name}` holds NaN or infinite numbers.")
        return tensor
