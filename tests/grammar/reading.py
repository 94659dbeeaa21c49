"""Reading sentences by the grammar alone."""

from blicket.grammar.lessons import LessonSoFar, read_lesson
from blicket.grammar.questions import Question, as_program


def parse_question(question, vocabulary):
    return as_program(question, vocabulary) or Question.read(question, vocabulary).by_grammar()[0]


def parse_lesson(text, vocabulary):
    return read_lesson(text, vocabulary, LessonSoFar.by_grammar)[0]
