"""Rendering an answer's explanation as text for a terminal."""

from blicket.answers.explanation import explanation_of
from blicket.answers.records import FORK, LAST, AnswerData, Node, step_tree
from blicket.answers.weakest import NO_WEAKNESS, weakest
from blicket.common.tables import columns, counted, printable

MAX_COLUMNS = 12  # up to this many objects get a column each
MAX_LISTED = 6  # with more objects, only this many of the likeliest are listed
GROUNDS = {"examples": "examples", "detector": "the detector", "name": "its name", "function": "a function"}
SOURCE_HEADINGS = {"stated": "from what is stated", "predicted": "predicted, and not stored"}


def tree_text(answer: AnswerData) -> str:
    """The answer, its program, its steps with each object's probability, the weakest, and the user's own words."""
    if not (root := step_tree(answer)):
        return printable("\n".join([str(answer), *(f"  {note}" for note in answer.notes)]))
    steps: list[str] = []
    weakness: list[str] = []
    if not root.program.traits.is_about_words:  # one step about words would only repeat the answer and the program
        steps, weakness = _steps(answer, root)
    own_words = [source for source in explanation_of(answer).sources if answer.boxes and not source.is_built_in]
    lines = [str(answer), f"  {answer.program}"]
    if answer.parser == "neural":
        lines.append(f"  read by the neural parser, with confidence {answer.confidence:.1%}")
    lines += [f"  {note}" for note in answer.notes]
    if answer.approximation:
        lines.append(f"  Approximate. {answer.approximation}")
    lines += steps
    if answer.source and answer.facts:
        lines.append(f"  {SOURCE_HEADINGS[answer.source]}:")
    lines += [f"    {fact}" for fact in answer.facts]
    lines += weakness
    lines += [f"  {note}" for note in (*answer.fired, *explanation_of(answer).matches)]
    lines += [f'  "{source.word}" {source.summary}.' for source in own_words]
    lines += [f"  {line}" for line in grounds_text(answer)]
    return printable("\n".join(lines))


def grounds_text(answer: AnswerData) -> list[str]:
    """What each word rests on, as sentences, unless there is nothing but examples."""
    if not any("name" in grounds for grounds in answer.rests_on.values()):
        return []
    seen = {word: own for word, own in answer.rests_on.items() if own != ("rules",)}  # a head's source says so
    return [f'"{word}" rests on {" and ".join(map(GROUNDS.__getitem__, own))}.' for word, own in seen.items()]


def _steps(answer: AnswerData, root: Node) -> tuple[list[str], list[str]]:
    """The tree's lines, and the line about the weakest step, if there is one."""
    weakness, count = weakest(answer, root), len(root.members)
    mark = "  <- fails" if answer.value is None else "  <- weakest"
    rows = []
    if 0 < count <= MAX_COLUMNS:
        rows.append(("object", " ".join(f"{number:>4}" for number in range(count))))
    for guides, node in root.rows():
        outcome = _outcome(node) + mark if node is weakness.node else _outcome(node)
        rows.append((_indent(guides) + printable(node.title), outcome))
    summary = [] if weakness == NO_WEAKNESS else [f"  {weakness.headline}. {weakness.detail}"]
    return [f"    {line}" for line in columns(rows)], summary


def _indent(guides: str) -> str:
    """The guides in ASCII, which every terminal can show."""
    return "".join({FORK: "|-", LAST: "`-", " ": "  "}.get(guide, "| ") for guide in guides)


def _outcome(node: Node) -> str:
    members = node.step.objects
    if members is None:
        return node.result
    if len(members) <= MAX_COLUMNS:
        return " ".join(f"{member:.2f}" for member in members)
    listed = ", ".join(f"{number}: {members[number]:.2f}" for number in node.likeliest_objects(MAX_LISTED))
    return f"about {sum(members):,.0f} of {counted(len(members), 'object')}; the likeliest are {listed}"
