import json
from collections import Counter, defaultdict
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blicket import BlicketError, Program, Scene
from blicket.engine import Executor
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS, CLEVR_SYNONYMS
from blicket.grammar.programs import steps
from blicket.grammar.vocabulary import Lexicon, Role
from blicket.research.datasets.clevr import question_records
from blicket.research.datasets.tabletop.describing import PLAIN, refer, referring_expressions
from blicket.research.datasets.tabletop.generation import FAMILIES, generate_questions
from tests.grammar.reading import parse_lesson, parse_question

KINDS = CLEVR_KINDS | {"color": ("red", "blue", "gray", "orange"), "shape": ("cube", "sphere", "torus")}
DRAWN = KINDS | {"color": (*KINDS["color"], "pink", "lime"), "shape": (*KINDS["shape"], "cone")}
SEEDS = st.integers(0, 10**6)


def scenes(count, seed=0, kinds=DRAWN, sizes=range(3, 11)):
    random = Random(seed)
    for index in range(count):
        size = random.choice(sizes)
        places = [(random.random(), random.random()) for _ in range(size)]
        yield {
            "split": "train",
            "image_index": index,
            "image_filename": f"{index}.png",
            "objects": [{kind: random.choice(values) for kind, values in kinds.items()} for _ in places],
            "relationships": {
                name: [[j for j, other in enumerate(places) if sign * (other[axis] - one[axis]) > 0] for one in places]
                for name, axis, sign in (("left", 0, -1), ("right", 0, 1), ("front", 1, -1), ("behind", 1, 1))
            },
        }


def vocabulary():
    lexicon = Lexicon()
    for kind, values in DRAWN.items():
        lexicon.add(kind, Role.ATTRIBUTE)
        for value in values:
            lexicon.add(value, Role.CONCEPT, CLEVR_SYNONYMS.get(value, ()), [kind])
    for relation in CLEVR_RELATIONS:
        lexicon.add(relation, Role.RELATION)
    return lexicon


def engine_answers(programs, records):
    facts = [*map(Scene.from_clevr, records)]
    executor = Executor(kinds=DRAWN, relations=CLEVR_RELATIONS, backend="torch").eval()
    values = executor(executor.compile(programs, [*map(len, facts)]), facts).values()
    return [("no", "yes")[value] if isinstance(value, bool) else str(value) for value in values]


def members(program, scene, meanings=None):
    """By plain sets. It fails where a "the" is not unique. `meanings` gives words other objects."""
    things, word = scene["objects"], program.word
    inputs = [members(part, scene, meanings) for part in program.inputs]
    match program.operation:
        case "Scene":
            return {*range(len(things))}
        case "Filter":
            return inputs[0] & (meanings or {}).get(word, holding(word, scene))
        case "Intersection" | "Union":
            return inputs[0] | inputs[1] if program.operation == "Union" else inputs[0] & inputs[1]
    (anchor,) = inputs[0]
    if program.operation == "Relate":
        return {*scene["relationships"][word][anchor]}
    return holding(things[anchor][word], scene) - {anchor}


def holding(word, scene):
    return {index for index, thing in enumerate(scene["objects"]) if word in thing.values()}


def filtered(program):
    """The words that narrow a set, and that set."""
    if program.operation != "Filter":
        return set(), program
    words, scope = filtered(program.inputs[0])
    return words | {program.word}, scope


def named(program):
    return [part.word for part in steps(program) if part.operation == "Filter"]


@pytest.fixture(scope="module")
def records():
    return [*scenes(300)]


@pytest.fixture(scope="module")
def questions(records):
    return [*generate_questions(records, KINDS, 10, seed=0)]


@settings(max_examples=4)
@given(seed=SEEDS, about=st.sampled_from([None, "torus"]))
def test_the_engine_gives_each_answer(seed, about):
    records = [*scenes(3, seed, sizes=range(7, 11))]
    questions = [*generate_questions(records, KINDS, 3 if about else 25, seed, about)]
    programs = [Program.from_clevr(question["program"]) for question in questions]
    answers = engine_answers(programs, [records[question["image_index"]] for question in questions])
    assert answers == [question["answer"] for question in questions]


def test_the_grammar_reads_every_family_to_the_same_answer(records, questions):
    families, lexicon = defaultdict(list), vocabulary()
    for question in questions:
        families[question["question_family_index"]].append(question)
    sample = [question for family in families.values() for question in family[:3]]
    programs = [parse_question(question["question"], lexicon) for question in sample]
    assert len(families) == len(FAMILIES)
    assert engine_answers(programs, [records[q["image_index"]] for q in sample]) == [q["answer"] for q in sample]


def test_the_readers_take_them(tmp_path, questions):
    (tmp_path / "questions.json").write_text(json.dumps({"questions": questions[:50]}))
    read = [*question_records(tmp_path / "questions.json")]
    assert [(asked.picture, asked.text) for asked in read] == [
        (q["image_filename"], q["question"]) for q in questions[:50]
    ]
    assert [question["question_index"] for question in questions] == [*range(3000)]


def test_no_question_is_degenerate_or_has_other_words(records, questions):
    known = {value for values in KINDS.values() for value in values}
    for question in questions:
        program, scene = Program.from_clevr(question["program"]), records[question["image_index"]]
        assert {*named(program)} <= known
        assert program.operation != "Query" or question["answer"] in known
        for phrase in (part for step in steps(program) if step.operation != "Filter" for part in step.inputs):
            words, scope = filtered(phrase)
            if phrase in program.inputs and program.word:
                assert len(members(phrase, scene)) == 1
                assert not words & {*KINDS[program.word]}
            if scope.operation in ("Relate", "AERelate", "Intersection"):
                unlinked = {index for index, thing in enumerate(scene["objects"]) if words <= {*thing.values()}}
                assert members(phrase, scene) < unlinked


def test_answers_are_balanced(questions):
    tallies = defaultdict(Counter)
    for question in questions:
        tallies[FAMILIES[question["question_family_index"]]][question["answer"]] += 1
    for family, tally in tallies.items():
        counts = "0123" if family.forms == (PLAIN,) else "012"
        answers = {"query": KINDS.get(family.attribute), "count": counts}.get(family.function, ("yes", "no"))
        first, second = sorted([tally[answer] for answer in {*answers, *tally}], reverse=True)[:2]
        assert first - second <= 1
        if tally.total() > 100:
            assert min(tally[answer] for answer in answers) > 0.9 * first


def test_a_third_are_short(questions):
    linking = ("relate", "same", "union", "equal", "less", "greater")
    short = [not any(step["function"].startswith(linking) for step in q["program"]) for q in questions]
    assert 0.3 < sum(short) / len(short) < 0.42


def test_the_seed_settles_the_output():
    for generate in (generate_questions, referring_expressions):
        first, again, other = ([*generate(scenes(5), KINDS, 5, seed)] for seed in (1, 1, 2))
        assert first == again != other


@pytest.mark.parametrize(("word", "kind"), [("pink", "color"), ("cone", "shape")])
def test_questions_about_a_word_turn_on_it(records, word, kind):
    rich = [scene for scene in records if holding(word, scene)][:40]
    tallies = defaultdict(Counter)
    for question in generate_questions(iter(rich), KINDS, 4, 0, about=word):
        program, scene = Program.from_clevr(question["program"]), records[question["image_index"]]
        tallies[question["question_family_index"]][question["answer"]] += 1
        assert not {*named(program), question["answer"]} & {"pink", "lime", "cone"} - {word}
        if word not in named(program):
            assert question["answer"] == word
            continue
        assert named(program).count(word) == 1

        def misleads(meaning, program=program, scene=scene):
            try:
                return any(members(part, scene, {word: meaning}) != members(part, scene) for part in program.inputs)
            except ValueError:
                return True

        assert misleads(set()) or misleads({*range(len(scene["objects"]))})
        assert any(misleads(holding(sibling, scene)) for sibling in KINDS[kind])
    assert sum(tally.total() for tally in tallies.values()) > 140
    assert all(abs(tally["yes"] - tally["no"]) <= 1 for tally in tallies.values())
    assert 0 < sum(tally[word] for tally in tallies.values()) < 10


@settings(max_examples=15)
@given(seed=SEEDS)
def test_a_phrase_picks_its_object_and_makes_a_lesson(seed):
    (scene,) = scenes(1, seed)
    found = [expression[1:] for expression in referring_expressions([scene], KINDS, 4, seed)]
    if phrase := refer(scene, 0, KINDS, Random(seed)):
        found.append((*phrase, 0))
    assert found
    for text, program, index in found:
        (lesson,) = parse_lesson(f"{text} is a wug.", vocabulary())
        assert members(program, scene) == members(lesson.referent, scene) == {index}
        assert not {*named(program)} & {"pink", "lime", "cone"}


def test_twins_have_no_phrase_and_an_empty_scene_has_few_questions():
    (twins,) = scenes(1, kinds={kind: values[:1] for kind, values in KINDS.items()}, sizes=[2])
    assert refer(twins, 0, KINDS, Random(0)) is None
    assert len([*generate_questions([twins], KINDS, 1000, 0)]) < 1000
    assert [*referring_expressions(scenes(1, sizes=[0]), KINDS, 5, 0)] == []
    assert {question["answer"] for question in generate_questions(scenes(1, sizes=[0]), KINDS, 5, 0)} <= {"no", "0"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kinds": {"pattern": ["dotted"]}}, 'no attribute "pattern"'),
        ({"kinds": {"color": "red"}}, "list of words"),
        ({"about": "mauve"}, "no object in the scenes"),
        ({"per_scene": -1}, "cannot be -1"),
        ({"scenes": [{"objects": []}]}, "A CLEVR scene has"),
        ({"scenes": [{"objects": [], "relationships": {}}]}, 'no "split"'),
    ],
)
def test_bad_arguments(change, cause):
    with pytest.raises(BlicketError, match=cause):
        list(generate_questions(**{"scenes": scenes(2), "kinds": KINDS, "per_scene": 1, "seed": 0} | change))


def test_no_such_object():
    with pytest.raises(BlicketError, match="no object 10"):
        refer(next(scenes(1)), 10, KINDS, Random(0))
