"""Train a small network through the executor, from questions and answers alone.

The network sees noisy, scrambled features of each object. No object is ever labelled: what "red" and "left" mean
comes from the answers to questions about whole scenes.
"""

import random
from typing import NamedTuple

import torch
from torch import Tensor, nn

from blicket import Program, Scene
from blicket.engine import Executor, Result, Tape

KINDS = {"color": ["red", "green", "blue"], "shape": ["cube", "sphere"]}
WORDS = [word for words in KINDS.values() for word in words]
DIM, FEATURES = 16, 24

random.seed(0)
torch.manual_seed(0)
camera = torch.randn(len(WORDS) + 1, FEATURES)
executor = Executor("hypercone", DIM, kinds=KINDS, relations=["left"])
network = nn.Sequential(nn.Linear(FEATURES, 64), nn.ReLU(), nn.Linear(64, 3 * DIM))


class Batch(NamedTuple):
    tape: Tape
    features: Tensor
    answers: list


def questions(things: list[list[str]]) -> list[Program]:
    color, shape = map(random.choice, KINDS.values())
    texts = [f"Count(Filter(Scene(), {color}))", f"Exist(Filter(Filter(Scene(), {color}), {shape}))"]
    for word in KINDS["color"]:
        if sum(word in thing for thing in things) == 1:
            texts += [f"Query(Filter(Scene(), {word}), shape)", f"Count(Relate(Filter(Scene(), {word}), left))"]
    return [Program.parse(text) for text in texts]


def make_batch(scene_count: int) -> Batch:
    scenes, programs, about, truths = [], [], [], []
    for number in range(scene_count):
        places = sorted(random.sample(range(8), random.randint(1, 5)))
        things = [[random.choice(words) for words in KINDS.values()] for _ in places]
        scenes.append(Scene.from_facts(things, [(i, "left", j) for j in range(len(things)) for i in range(j)]))
        truths += [[word in thing for word in WORDS] + [x / 4 - 1] for thing, x in zip(things, places, strict=True)]
        programs += (asked := questions(things))
        about += [number] * len(asked)
    tape = executor.compile(programs, [len(scene) for scene in scenes], about)
    features = torch.tensor(truths) @ camera + 0.05 * torch.randn(len(truths), FEATURES)
    return Batch(tape, features, executor(tape, scenes).values())  # the same tape, on the facts, gives the answers


def answer(batch: Batch) -> Result:
    embeddings = network(batch.features).view(-1, 3, DIM)
    return executor(batch.tape, objects=embeddings[:, 0], pairs=embeddings[:, 1:])


executor.eval()
batches, unseen = [make_batch(64) for _ in range(20)], make_batch(500)

executor.train()
optimiser = torch.optim.Adam([*network.parameters(), *executor.parameters()], lr=0.003)
for epoch in range(1, 31):
    for batch in batches:
        optimiser.zero_grad()
        loss = answer(batch).loss(batch.answers)
        loss.backward()
        optimiser.step()
    if epoch % 10 == 0:
        print(f"epoch {epoch}: loss {loss.item():.3f}")

executor.eval()
right = sum(found == true for found, true in zip(answer(unseen).values(), unseen.answers, strict=True))
print(f"Right on new scenes: {right / len(unseen.answers):.1%}")
