"""Learn which doors are open from whether a maze can be crossed: `python examples/grid_paths.py MNIST_FOLDER`.

A maze is a 4 x 4 grid of rooms, with a handwritten digit on each of its 24 doors. A door is open if its digit is even.
The network is never told that, nor about any one door: only whether a path leads from one corner to the opposite one.
"""

import networkx as nx
import torch
from handwriting import Pictures, accuracy, option_parser, read_mnist, small_network, split, train
from torch import Tensor

from blicket import Program
from blicket.engine import Executor, Result

RULES = """
    reached(X) :- start(X).
    reached(Y) :- reached(X), door(X, Y).
    reached(Y) :- reached(X), door(Y, X).
    crossed :- reached(X), goal(X).
"""
ROOMS, BATCH = 16, 16
DOORS = torch.tensor([*nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4)).edges])  # [24, 2]

options = option_parser(__doc__, steps=3000).parse_args()
training, held_out = split(read_mnist(options.folder), options.validate)

torch.manual_seed(0)
network = small_network(1)
executor = Executor(concepts=["start", "goal"], relations=["door"], rules=RULES)
program = Program.parse("Holds(crossed)")


def can_be_crossed(digits: Tensor) -> bool:
    maze = nx.empty_graph(ROOMS)
    maze.add_edges_from(DOORS[digits % 2 == 0].tolist())
    return nx.has_path(maze, 0, ROOMS - 1)


def mazes(pictures: Pictures, count: int) -> tuple[Tensor, list[bool]]:
    """The doors' pictures, [count, 24, 1, 28, 28], and the answers."""
    doors = pictures.take(torch.randint(len(pictures.labels), [count, len(DOORS)]))
    return doors.images, [*map(can_be_crossed, doors.labels)]


def cross(images: Tensor) -> Result:
    count = len(images)
    tape = executor.compile([program] * count, sizes=[ROOMS] * count)
    start, goal = torch.eye(ROOMS)[[0, -1]].repeat(1, count)
    pairs = torch.cat([DOORS + ROOMS * maze for maze in range(count)])  # rooms are numbered on through the mazes
    is_open = network(images.flatten(0, 1)).sigmoid()
    return executor(tape, probabilities={"start": start, "goal": goal, "door": (pairs, is_open)})


def next_loss() -> Tensor:
    images, answers = mazes(training, BATCH)
    return cross(images).loss(answers)


train(network, next_loss, options.steps)
images, answers = mazes(held_out, 1000)
doors = accuracy(network(held_out.images) > 0, held_out.labels % 2 == 0)
print(f"Held out, right: {accuracy(cross(images).values(), answers):.1%} of mazes, {doors:.1%} of doors")
print(f'Always saying "no" is right on {answers.count(False) / len(answers):.1%} of mazes')
