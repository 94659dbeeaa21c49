"""Numbers, and users' own operations."""

import weakref
from fractions import Fraction
from functools import reduce
from itertools import product

import numpy as np
import pytest
import torch

from blicket import BlicketError, Program, operation
from blicket.common.garbage import collector_paused
from blicket.engine import Executor

DIGITS = {"digit": range(10)}
FIRST, SECOND = (f"Digits(Filter(Scene(), {word}), digit)" for word in ("first", "second"))


def digit(number):
    return f"Value(Object(Scene(), {number}), digit)"


def run(text, chances, batch=1, **others):
    executor = Executor(kinds=DIGITS, concepts=["first", "second"], quantities=["width"]).eval()
    tape = executor.compile([Program.parse(text)] * batch, [len(chances) // batch] * batch)
    return executor(tape, probabilities={"digit": chances, **others})


def sure(digits, chance=1.0):
    return torch.where(torch.eye(10, dtype=torch.bool)[[*map(int, digits)]], chance, (1 - chance) / 9).double()


@pytest.mark.parametrize("count", [1, 15, 1024])
def test_a_sum_is_the_convolution(count):
    chances = torch.randn(count, 10).double().softmax(1).requires_grad_()
    result = run("Sum(Scene(), digit)", chances)
    assert result.outcomes(0) == [*range(9 * count + 1)]
    expected = reduce(np.convolve, chances.numpy(force=True))
    np.testing.assert_allclose(result.distribution(0).numpy(force=True), expected, atol=1e-280)
    result.loss([4 * count]).backward()
    assert (chances.grad * chances).sum(1).tolist() == pytest.approx([-1] * count)  # each digit's posterior adds up


@pytest.mark.parametrize("backend", ["fused", "torch", "triton"], indirect=True)
def test_a_batch_that_is_no_whole_number_of_lanes(backend):
    executor, logits = (
        Executor(kinds={"digit": range(4)}, backend=backend),
        torch.randn(17, 3, 4).double().requires_grad_(),
    )
    tape, chances = executor.compile([Program.parse("Sum(Scene(), digit)")] * 17, [3] * 17), logits.softmax(2)
    ways = [own for own in product(range(4), repeat=3) if sum(own) == 4]
    expected = -sum(chances[:, 0, a] * chances[:, 1, b] * chances[:, 2, c] for a, b, c in ways).log().mean()
    losses = executor(tape, probabilities={"digit": chances}).loss(torch.full((17,), 4)), expected
    torch.testing.assert_close(*((loss, torch.autograd.grad(loss, logits, retain_graph=True)) for loss in losses))


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_a_loss_is_right_below_the_range_of_doubles(backend):
    executor = Executor(kinds={"digit": range(3)}, concepts=["first"], backend=backend)
    tape = executor.compile([Program.parse("Sum(Filter(Scene(), first), digit)")] * 3, [200] * 3)
    logits, first = (
        torch.randn(3, 200, 3).double().requires_grad_(),
        torch.full((3, 200), 0.999).double().requires_grad_(),
    )
    chances = (logits - torch.tensor([8.0, 0, 0])).softmax(2)
    zero, one = (1 - first + first * chances[..., 0]).log(), (first * chances[..., 1]).log()
    expected = -(zero[0].sum() + zero[1].sum() + (one - zero)[1].logsumexp(0) - 27.6) / 3
    loss = executor(tape, probabilities={"digit": chances, "first": first}).loss([0, 1, 999])
    assert expected > 600
    torch.testing.assert_close(
        *((own, torch.autograd.grad(own, [logits, first], retain_graph=True)) for own in (loss, expected))
    )


def test_a_run_leaves_no_garbage_that_holds_its_tensors():
    chances = sure("12", 0.9).requires_grad_()
    kept = weakref.ref(chances)
    with collector_paused():
        run(f"Add({digit(0)}, Value(Scene(), digit))", chances).loss([3]).backward()
        del chances
        assert kept() is None


def test_a_bare_number_is_a_constant():
    assert Program.parse("AtLeast(Add(-1.5, Count(Scene())), 2)") == Program.parse(
        "AtLeast(Add(Number(-1.5), Count(Scene())), 2)"
    )


def two_numbers(length, batch=1):
    first = torch.tensor([1.0] * length + [0.0] * length).repeat(batch)
    return {"batch": batch, "first": first, "second": 1 - first}


@pytest.mark.parametrize(
    ("name", "a", "b"), [("Add", 999999999999999, 123456789012345), ("Subtract", 10**14, 10**15 - 7)]
)
def test_long_numbers_are_answered_digit_by_digit(name, a, b):
    chances, right = sure(f"{a}{b}", 0.999).requires_grad_(), a + b if name == "Add" else a - b
    result = run(f"{name}({FIRST}, {SECOND})", chances, **two_numbers(15))
    assert result.values() == [right]
    assert result.distribution(0).sum(1).tolist() == pytest.approx([1] * len(result.distribution(0)))
    assert result.probabilities().item() == pytest.approx(0.999**30, rel=1e-4)
    result.loss([right]).backward()
    assert chances.grad.argmin(1).tolist() == [*map(int, f"{a}{b}")]
    assert result.loss([10**40]).item() == pytest.approx(27.6)
    equal = run(f"EqualTo({name}({FIRST}, {SECOND}), Number({right}))", chances, **two_numbers(15))
    assert equal.distribution(0)[1].item() == pytest.approx(result.probabilities().item())


def test_a_long_sums_probability_counts_every_way_to_it():
    chances = torch.rand(2 * 12, 10).double().softmax(1)
    result = run(f"Add({FIRST}, {SECOND})", chances, **two_numbers(6, batch=2))
    numbers = [reduce(np.multiply.outer, own).ravel() for own in chances.view(4, 6, 10).numpy(force=True)]
    expected = numbers[0][:12346] @ numbers[1][12345::-1], numbers[2][500_000:] @ numbers[3][:499_999:-1]
    assert result.loss([12345, 1_499_999]).item() == pytest.approx(-np.log(expected).mean())


def test_the_remainder_of_a_long_number_is_exact():
    result = run("Modulo(Digits(Scene(), digit), 7)", sure("123456789012", 0.999))
    assert (result.values(), result.approximations()) == ([123456789012 % 7], {})
    assert 0.999**12 < result.probabilities().item() < 0.99


def test_scenes_may_lay_their_numbers_out_differently():
    first = torch.tensor([[1.0] * 20 + [0] * 20, [1.0] * 19 + [0] * 21])
    result = run(f"Add({FIRST}, {SECOND})", sure("1" * 80, 0.99), 2, first=first, second=1 - first)
    assert (result.values(), result.approximations()) == ([int("2" * 20), int("11" + "2" * 19)], {})


def test_where_there_is_no_number_there_is_no_answer():
    result = run(f"Divide({digit(0)}, {digit(1)})", torch.cat([sure("1"), (sure("0") + sure("3")) / 2]))
    assert (result.outcomes(0), result.distribution(0).tolist()) == ([1 / 3, None], [0.5, 0.5])
    for answers in [None], torch.tensor([1 / 3]):
        assert result.loss(answers).item() == pytest.approx(np.log(2))
    assert result.loss([7]).item() == pytest.approx(27.6)
    for answer in "seven", True, float("nan"):
        with pytest.raises(BlicketError, match="cannot be the answer to program 0"):
            result.loss([answer])
    executor = Executor(kinds=DIGITS)
    tape = executor.compile(
        [*map(Program.parse, ["Min(Scene(), digit)", "Sum(Scene(), digit)", "Value(Scene(), digit)"])], [0] * 3
    )
    assert executor(tape, probabilities={"digit": torch.zeros(0, 10)}).values() == [None, 0, None]


def test_quantities_differ_from_scene_to_scene():
    executor = Executor(concepts=["red"], quantities=["width"])
    tape = executor.compile([Program.parse("Max(Filter(Scene(), red), width)")] * 2, [2, 2])
    result = executor(
        tape, probabilities={"red": [0.9, 0.4] * 2}, quantities={"width": torch.tensor([1.1, 2, 7, torch.nan])}
    )
    assert [result.outcomes(0), result.outcomes(1)[-2:]] == [[1.1, 2, None], [7, None]]
    assert result.probabilities().tolist() == pytest.approx([0.54, 0.9])
    with pytest.raises(BlicketError, match="give its numbers in `quantities`"):
        executor(tape, probabilities={"red": [0.9, 0.4] * 2})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Sum(Scene(), color)", 'values are numbers, and "color" has "red"'),
        ("Digits(Scene(), coin)", "from 0 to 9"),
        ("Query(Scene(), width)", "is measured"),
        ("Holds(valid)", "needs a rule"),
        ("Sum(Scene(), digt)", 'Unknown word "digt"'),
    ],
)
def test_a_word_of_the_wrong_type_is_refused_when_compiled(text, message):
    executor = Executor(kinds=DIGITS | {"color": ["red"], "coin": [1, 25]}, quantities=["width"])
    with pytest.raises(BlicketError, match=message):
        executor.compile([Program.parse(text)], [1])


def test_an_operation_of_ones_own_is_lifted_over_names_and_numbers():
    @operation
    def calculate(symbols: list[str]) -> float | None:
        a, sign, b = symbols
        return {"+": int(a) + int(b), "/": int(a) / int(b)}[sign] if sign in "+/" and (a + b).isdigit() else None

    executor = Executor(kinds={"symbol": [1, 2, "+", "/"]})
    chances = torch.tensor([[0.5, 0.5, 0, 0], [0.1, 0, 0.6, 0.3], [0, 1, 0, 0]])
    result = executor(
        executor.compile([Program.parse("calculate(Scene(), symbol)")], [3]), probabilities={"symbol": chances}
    )
    assert result.outcomes(0) == [0.5, 1, 3, 4, None]
    assert result.distribution(0).tolist() == pytest.approx([0.15, 0.15, 0.3, 0.3, 0.1])


def test_an_operation_that_is_defined_again_has_its_new_meaning():
    def define(factor):
        @operation
        def scaled(*numbers: Fraction) -> int:
            return factor * sum(numbers)

    for factor in 2, 3:
        define(factor)
        assert run(f"scaled({digit(0)}, {digit(1)}, {digit(0)})", sure("12", 0.9)).values() == [4 * factor]


def test_a_wrong_operation_is_refused_with_its_cause():
    def untyped(number) -> int: ...
    def Count(number: int) -> int: ...

    for function, message in (untyped, 'Annotate the "number"'), (Count, "already"), (lambda: 0, "with a name"):
        with pytest.raises(BlicketError, match=message):
            operation(function)

    @operation
    def unfit(number: int) -> bool:
        return [False, "yes"][number]

    for digits, message in ("1", "unfit.1. gave 'yes'"), ("2", "unfit.2. raised IndexError"):
        with pytest.raises(BlicketError, match=message):
            run(f"unfit({digit(0)})", sure(digits))
    with pytest.raises(BlicketError, match="unfit takes a number"):
        Program.parse("unfit(Exist(Scene()))")
