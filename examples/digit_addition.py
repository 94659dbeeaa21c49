"""Learn to read handwritten digits from their sums alone: `python examples/digit_addition.py MNIST_FOLDER`.

The training pictures are dealt into sums once, so that each is in one sum. A sum of one digit is its label, so
`--digits 1 15 --seeds 3` sets sums of 15 beside ordinary training on labels, with all else the same.
"""

from statistics import mean

import torch
from handwriting import accuracy, option_parser, read_mnist, small_network, split, train
from torch import Tensor

from blicket import Program
from blicket.engine import Executor, Result

PICTURES_IN_BATCH = 120

parser = option_parser(__doc__, steps=3000)
parser.add_argument("--digits", type=int, nargs="+", default=[2], help="in a sum; each is a run of its own")
parser.add_argument("--seeds", type=int, default=1, help="how many times to train")
parser.add_argument("--regroup", action="store_true", help="deal new sums for every step")
options = parser.parse_args()
training, held_out = split(read_mnist(options.folder), options.validate)

executor = Executor(kinds={"digit": range(10)})
program = Program.parse("Sum(Scene(), digit)")


def deal(count: int, digits: int) -> Tensor:
    """[sums, digits]: the pictures of each sum."""
    return torch.randperm(count)[: count - count % digits].view(-1, digits)


def learn(digits: int, seed: int) -> float:
    torch.manual_seed(seed)
    network, dealt = small_network(10), deal(len(training.labels), digits)

    def add(images: Tensor) -> Result:
        tape = executor.compile([program] * len(images), sizes=[digits] * len(images))
        return executor(tape, probabilities={"digit": network(images.flatten(0, 1)).softmax(1)})

    def next_loss() -> Tensor:
        sums = deal(len(training.labels), digits) if options.regroup else dealt
        batch = training.take(sums[torch.randint(len(sums), [max(PICTURES_IN_BATCH // digits, 1)])])
        return add(batch.images).loss(batch.labels.sum(1))

    train(network, next_loss, options.steps)
    test = held_out.take(deal(len(held_out.labels), digits))
    added = accuracy(add(test.images).values(), test.labels.sum(1))
    read = accuracy(network(held_out.images).argmax(1), held_out.labels)
    print(f"Sums of {digits}, seed {seed}. Held out, right: {added:.1%} of sums, {read:.2%} of digits")
    return read


for digits in options.digits:
    accuracies = [learn(digits, seed) for seed in range(options.seeds)]
    if options.seeds > 1:
        print(f"Sums of {digits}, mean of {options.seeds} seeds: {mean(accuracies):.2%} of digits")
