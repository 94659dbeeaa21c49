"""What programs mean on a CLEVR record, where a question that presumes something false has no answer."""

import math

from tests.engine.semantics import World


class Unanswerable(Exception):
    """A presumption fails."""


class Record(World):
    def __init__(self, record):
        self.objects, self.relationships = record["objects"], record["relationships"]
        self.things = range(len(self.objects))

    def holds(self, concept, x):
        return concept in self.objects[x].values()

    def value(self, attribute, x):
        return self.objects[x][attribute]

    def is_related(self, word, x, anchor):
        if word in self.relationships:
            return x in self.relationships[word][anchor]
        return self.value(word, x) == self.value(word, anchor)

    def distance(self, anchor, x):
        return math.dist(*(self.objects[thing]["3d_coords"][:2] for thing in (anchor, x)))

    def pick(self, objects):
        members = self.evaluate(objects)
        self.presume(len(members) == 1)
        return members.pop()

    def evaluate(self, program):
        if program.operation == "Object":  # it ignores its input, but not what that presumes
            self.evaluate(program.inputs[0])
        return super().evaluate(program)

    def presume(self, condition):
        if not condition:
            raise Unanswerable


def answer(program, record):
    try:
        return Record(record).evaluate(program)
    except Unanswerable:
        return None
