from itertools import islice
from pathlib import Path
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from blicket import BlicketError, Reasoner
from blicket.grammar.forms import FRAMES
from blicket.grammar.questions import Question
from blicket.grammar.seq2seq.coverage import left_out
from blicket.grammar.seq2seq.generator import generate, made_up_words
from blicket.grammar.seq2seq.network import Network, decode, log_likelihoods
from blicket.grammar.seq2seq.sentences import REFUSED, question_sentence
from blicket.grammar.seq2seq.symbols import Step, form_of, steps_of
from blicket.grammar.seq2seq.training import batches, generated, is_held_out, train
from blicket.reasoning.parsing import BUNDLED
from tests.table import TABLE

PAIRS = generated(300, Random(1))


@pytest.fixture(scope="module")
def bundled():
    return Network.load(BUNDLED)


def is_typed(form):
    frame = FRAMES[form.name]
    kinds = [FRAMES[part.name].kind for part in form.parts]
    fits = kinds == ([frame.repeats] * len(kinds) if frame.repeats else [*frame.slots])
    return fits and (form.held.kind in frame.holds if form.held else not frame.holds)


@given(st.integers(), st.sampled_from(["question", "lesson"]))
def test_generated_forms_are_typed_and_survive_as_steps(seed, start):
    for _, sentence, form in islice(generate(start, made_up_words(Random(seed)), Random(seed)), 5):
        assert all(map(is_typed, form.walk()))
        assert form_of([*steps_of(form, sentence.tokens)], sentence.tokens) == form


def test_even_an_untrained_network_gives_typed_forms_that_hold_a_token_once(bundled):
    found = decode(Network(bundled.symbols, 16).eval(), [sentence for sentence, _ in PAIRS[:30]], 8, 1e-30)
    forms = [form for candidates in found for form, _ in candidates if form != REFUSED]
    assert len(forms) > 30
    for form in forms:
        held = [part.held for part in form.walk() if part.held]
        assert all(map(is_typed, form.walk()))
        assert len(held) == len(set(held))


def test_the_beams_probabilities_are_the_networks(bundled):
    sentences = [sentence for sentence, _ in PAIRS[:20]]
    found = [
        (s, *one) for s, candidates in zip(sentences, decode(bundled, sentences), strict=True) for one in candidates
    ]
    coded = [bundled.symbols.encode(sentence, steps_of(form, sentence.tokens)) for sentence, form, _ in found]
    expected = log_likelihoods(bundled, *bundled.symbols.batch(coded)).exp().tolist()
    assert [probability for *_, probability in found] == pytest.approx(expected, abs=1e-4)


def test_training_fits_a_few_sentences_and_the_file_keeps_them(tmp_path):
    pairs = [pair for pair in PAIRS if len(pair[0].tokens) < 7][:4]
    train(pairs, 40, Random(0)).save(tmp_path / "parser")
    state = torch.random.get_rng_state()
    found = decode(Network.load(tmp_path / "parser"), [sentence for sentence, _ in pairs])
    assert [candidates[0].form for candidates in found] == [form for _, form in pairs]
    assert torch.equal(state, torch.random.get_rng_state())


def test_a_parser_of_format_1_reads_as_it_did(kb):
    file = Path(__file__).parents[1] / "fixtures/parser-1.safetensors"
    with Reasoner.open(kb, "tabletop", parser="neural", parser_file=file) as reasoner:
        reading = reasoner.parse("Is there a cube left of the ball?")
    assert str(reading.program) == "Exist(Filter(Relate(Filter(Scene(), sphere), left), cube))"
    assert reading.confidence == pytest.approx(0.9672, abs=1e-3)


def test_held_out_combinations_are_never_trained_on(bundled):
    held_out = [pair for pair in generated(600, Random(2)) if is_held_out(pair[1])]
    (sentence, form), *_ = PAIRS
    assert held_out
    for coded in next(batches(bundled.symbols, [*held_out, (sentence, form)], Random(0))):
        steps = [Step(bundled.symbols.names[name]) for name, _ in coded.steps]
        assert not is_held_out(form_of(steps, ()))


@pytest.mark.parametrize(
    ("shorter", "longer", "word"),
    [
        ("is there a cube", "is there a cube red", "red"),
        ("is the cube red", "is the cube red not", "not"),
        ("how many cubes are there", "how many cubes are there left", "left"),
        ("what color is the cube", "what color is the cube nearest", "nearest"),
        ("what color is the cube", "what color is the cube size", "size"),
    ],
)
def test_a_reading_that_leaves_a_word_out_is_caught(bundled, shorter, longer, word):
    tokens, more = (Question.read(text, TABLE.vocabulary).tokens for text in (shorter, longer))
    form = decode(bundled, [question_sentence(tokens)])[0][0].form
    assert left_out(form, tokens) is None
    assert left_out(form, more).text == word


@pytest.mark.parametrize(
    "content", [b"", b"not a parser", (BUNDLED.parents[1] / "birds/heads.safetensors").read_bytes()], ids=len
)
def test_another_file_is_refused(tmp_path, content):
    (tmp_path / "parser").write_bytes(content)
    with pytest.raises(BlicketError, match="is not a parser"):
        Network.load(tmp_path / "parser")
