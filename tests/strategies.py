"""Random well-typed programs and scenes."""

from hypothesis import strategies as st

from blicket import Program, Scene
from blicket.engine.scene import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.grammar.programs import FALCON_SIGNATURES, SCENE, Type
from blicket.grammar.vocabulary import Role

CLEVR_WORDS = {
    Role.CONCEPT: st.sampled_from([value for values in CLEVR_KINDS.values() for value in values]),
    Role.ATTRIBUTE: st.sampled_from(list(CLEVR_KINDS)),
    Role.RELATION: st.sampled_from(CLEVR_RELATIONS),
}


def programs(words=CLEVR_WORDS):
    def applications(sets, gives_sets):
        return st.one_of(
            st.builds(
                Program, st.just(name), st.tuples(*[sets] * len(signature.inputs)), words.get(signature.word, st.none())
            )
            for name, signature in FALCON_SIGNATURES.items()
            if signature.inputs and (signature.result is Type.OBJECTS) == gives_sets
        )

    filtered = st.builds(Program, st.just("Filter"), st.just((SCENE,)), words[Role.CONCEPT])
    sets = st.recursive(st.just(SCENE) | filtered, lambda sets: applications(sets, True), max_leaves=4)
    return applications(sets, False) | sets


def clevr_record(*descriptions):
    """A CLEVR scene of objects such as "small red rubber cube", from left to right and from front to back."""
    numbers = range(len(descriptions))
    before, after = [list(numbers[:i]) for i in numbers], [list(numbers[i + 1 :]) for i in numbers]
    return {
        "objects": [dict(zip(("size", "color", "material", "shape"), d.split(), strict=True)) for d in descriptions],
        "relationships": {"left": before, "right": after, "front": before, "behind": after},
    }


descriptions = st.tuples(*(st.sampled_from(CLEVR_KINDS[kind]) for kind in ("size", "color", "material", "shape")))
fact_scenes = st.lists(descriptions.map(" ".join), max_size=6).map(lambda row: Scene.from_clevr(clevr_record(*row)))
