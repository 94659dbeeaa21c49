"""Learn to read handwritten digits from whether Sudokus are valid: `python examples/sudoku.py MNIST_FOLDER`.

A Sudoku is 4 x 4 pictures of the digits 1 to 4. Half are valid, and in the others two unlike cells have changed places.
Renaming the digits keeps a Sudoku valid, so they can be learned only up to a permutation.
"""

from itertools import permutations

import torch
from handwriting import Pictures, accuracy, option_parser, read_mnist, small_network, split, train
from torch import Tensor

from blicket import Program
from blicket.engine import Executor, Result

RULES = """
    % The cells are the objects 0 to 15, row by row.
    peers(X, Y) :- object(X), object(Y), X div 4 = Y div 4.
    peers(X, Y) :- object(X), object(Y), X mod 4 = Y mod 4.
    peers(X, Y) :- object(X), object(Y), X div 8 = Y div 8, (X mod 4) div 2 = (Y mod 4) div 2.
    clash :- peers(X, Y), X < Y, digit(X, D), digit(Y, D).
    valid :- not clash.
"""
DIGITS, CELLS, BATCH = range(1, 5), 16, 8
ROWS = [*permutations(DIGITS)]
HALVES = [top + bottom for top in ROWS for bottom in ROWS if len({*top[:2], *bottom[:2]}) == 4]
GRIDS = [top + bottom for top in HALVES for bottom in HALVES]
SOLVED = torch.tensor([grid for grid in GRIDS if all(len({*grid[column::4]}) == 4 for column in range(4))])

options = option_parser(__doc__, steps=1000).parse_args()
training, held_out = split(read_mnist(options.folder), options.validate)

torch.manual_seed(0)
network = small_network(len(DIGITS))
executor = Executor(kinds={"digit": DIGITS}, rules=RULES)
program = Program.parse("Holds(valid)")


def sudokus(pictures: Pictures, count: int) -> tuple[Tensor, list[bool]]:
    """The cells' pictures, [count * 16, 1, 28, 28], and the answers."""
    grids = SOLVED[torch.randint(len(SOLVED), [count])]
    for grid in grids[1::2]:
        first = int(torch.randint(CELLS, []))
        second = int((grid != grid[first]).float().multinomial(1))
        grid[[first, second]] = grid[[second, first]]
    return pictures.draw(grids), [number % 2 == 0 for number in range(count)]


def check(images: Tensor) -> Result:
    count = len(images) // CELLS
    tape = executor.compile([program] * count, sizes=[CELLS] * count)
    return executor(tape, probabilities={"digit": network(images).softmax(1)})


def next_loss() -> Tensor:
    images, answers = sudokus(training, BATCH)
    return check(images).loss(answers)


train(network, next_loss, options.steps)
images, answers = sudokus(held_out, 1000)
cells = held_out.take(torch.isin(held_out.labels, torch.tensor(DIGITS)))
found = network(cells.images).argmax(1)
read = max(accuracy(torch.tensor(names)[found], cells.labels) for names in permutations(DIGITS))
print(f"Held out, right: {accuracy(check(images).values(), answers):.1%} of Sudokus, {read:.1%} of digits once renamed")
