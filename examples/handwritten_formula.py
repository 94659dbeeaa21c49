"""Learn to read handwritten formulas, such as 7 - 3 * 2, from their values alone, through an operation of one's own.

`python examples/handwritten_formula.py FOLDER`, where FOLDER has the folders 0 to 9, plus, minus, dot and slash, as in
the Basic Handwritten Math Symbols Dataset. The network is told which places hold operators, and no symbol's label.
"""

from fractions import Fraction

import torch
from handwriting import Pictures, accuracy, option_parser, read_folders, small_network, split, train
from torch import Tensor

from blicket import Program, operation
from blicket.engine import Executor, Result

SYMBOLS = [*"0123456789", "plus", "minus", "dot", "slash"]
LENGTH, BATCH = 5, 24  # three digits and two operators


@operation
def evaluate(symbols: list[str]) -> Fraction | None:
    """Plain Python, about one formula. Dividing by zero gives no answer."""
    digits, operators = symbols[::2], symbols[1::2]
    if not all(map(str.isdigit, digits)) or any(map(str.isdigit, operators)):
        return None
    terms = [Fraction(digits[0])]
    for operator, digit in zip(operators, map(int, digits[1:]), strict=True):
        if operator == "dot":
            terms[-1] *= digit
        elif operator == "slash":
            terms[-1] /= digit
        else:
            terms.append(Fraction(digit if operator == "plus" else -digit))
    return sum(terms, Fraction(0))


options = option_parser(__doc__, steps=1500).parse_args()
training, held_out = split(read_folders(options.folder, SYMBOLS), options.validate)

torch.manual_seed(0)
network = small_network(len(SYMBOLS))
executor = Executor(kinds={"symbol": SYMBOLS})
program = Program.parse("evaluate(Scene(), symbol)")
fits = (torch.arange(LENGTH)[:, None] % 2 == 0) == (torch.arange(len(SYMBOLS)) < 10)  # [places, symbols]


def formulas(pictures: Pictures, count: int) -> tuple[Tensor, Tensor, list]:
    """Their pictures, their symbols, and their values. None divides by zero."""
    labels = fits.float().multinomial(count, replacement=True).T
    divides = labels[:, 1::2] == SYMBOLS.index("slash")
    labels = labels[~(divides & (labels[:, 2::2] == 0)).any(1)]
    return pictures.draw(labels), labels, [evaluate([SYMBOLS[label] for label in row]) for row in labels.tolist()]


def read(images: Tensor) -> Tensor:
    """[formulas, places, symbols]. What cannot stand in a place has the probability 0, and so is never tried."""
    return network(images).view(-1, LENGTH, len(SYMBOLS)).masked_fill(~fits, -torch.inf).softmax(2)


def work_out(chances: Tensor) -> Result:
    tape = executor.compile([program] * len(chances), sizes=[LENGTH] * len(chances))
    return executor(tape, probabilities={"symbol": chances})


def next_loss() -> Tensor:
    images, _, values = formulas(training, BATCH)
    return work_out(read(images)).loss(values)


train(network, next_loss, options.steps)
images, labels, values = formulas(held_out, 1000)
chances = read(images)
right = accuracy(work_out(chances).values(), [*map(float, values)])
symbols = accuracy(chances.argmax(2).flatten(), labels.flatten())
print(f"Held out, right: {right:.1%} of formulas, {symbols:.1%} of symbols")
