"""What a folder of classes teaches: its names as words, and its pictures as examples. Callers hold a transaction."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from blicket.answers.answer import Lesson
from blicket.collection import seeing
from blicket.collection.reports import FolderLesson, Progress, Skipped
from blicket.collection.seeing import File
from blicket.common.tables import printable
from blicket.errors import BlicketError, attempt
from blicket.grammar.naming import MAX_NAME_CHARACTERS
from blicket.grammar.programs import SCENE
from blicket.grammar.statements import Shows, Statement
from blicket.grammar.tokens import check_text
from blicket.grammar.vocabulary import Role, Vocabulary
from blicket.ontology.examples import Example
from blicket.ontology.knowledge import KnowledgeBase

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.perception.scenes import Perception

    Teach = Callable[[str, Sequence[Statement], Sequence[PictureScene]], Lesson]


def words_for(names: Collection[str], vocabulary: Vocabulary, knowledge: KnowledgeBase) -> dict[str, str]:
    """The known word that each name is, or else the name. `cats` is the word "cat", unless `cat` is there too."""
    for name in names:
        if len(name) > MAX_NAME_CHARACTERS or isinstance(attempt(check_text, name), BlicketError):
            raise _refused(name, f"needs a name in UTF-8, of at most {MAX_NAME_CHARACTERS} printable characters")
    spelt = {word for name in names for word in vocabulary.matches(name, inflect=False)}
    words = {}
    for name in names:
        found = vocabulary.matches(name, inflect=False) or [w for w in vocabulary.matches(name) if w not in spelt]
        if len(found) > 1:
            raise _refused(name, f"names {len(found)} concepts: {' and '.join(word.name for word in found)}")
        if found and found[0].role is not Role.CONCEPT:
            raise _refused(name, f"names {found[0].role.with_article}, which is not learned from one object")
        if found and knowledge.is_defined(knowledge.meant(knowledge.concept(found[0].name))):
            raise _refused(name, "names a word that has a definition, and so is not learned from pictures")
        words[name] = found[0].name if found else name
    return words


def see_classes(
    perception: Perception, classes: dict[str, list[File]], skipped: list[Skipped], progress: Progress | None
) -> Iterator[tuple[str, Path, PictureScene]]:
    """Each picture's class, file and prominent object. It is slow, so hold no transaction. Adds to `skipped`."""
    names = {file: name for name, files in classes.items() for file in files}
    tell = progress or (lambda done, total: None)
    tell(done := 0, len(names))
    for outcomes in seeing.see_files(perception, [*names], thumbnails=True):
        for file, seen in outcomes.items():
            if isinstance(seen, BlicketError):
                skipped.append(Skipped(str(file.path), str(seen)))
            elif not len(seen):
                skipped.append(Skipped(str(file.path), f"No object was found in {file.path}."))
            else:
                yield names[file], file.path, _prominent_only(seen)
        tell(done := done + len(outcomes), len(names))


def teach_classes(
    knowledge: KnowledgeBase, vocabulary: Vocabulary, shown: dict[str, list[PictureScene]], teach: Teach
) -> FolderLesson:
    lessons, examples, repeated = [], dict[str, int](), 0
    for name, word in words_for(shown, vocabulary, knowledge).items():
        if news := _untaught(knowledge, word, shown[name]):
            lessons.append(teach(f'This is a "{word}".', [Shows(word, SCENE)], news))
        examples[word] = examples.get(word, 0) + len(news)
        repeated += len(shown[name]) - len(news)
    new_words = tuple(word for lesson in lessons for word in lesson.new_words)
    facts = tuple(dict.fromkeys(fact for lesson in lessons for fact in lesson.facts))
    return FolderLesson(examples, new_words, repeated, facts, skipped=())


def _prominent_only(scene: PictureScene) -> PictureScene:
    """All that a lesson needs of it, so that a large folder's scenes take little room."""
    one = slice(scene.prominent, scene.prominent + 1)
    return replace(
        scene, boxes=scene.boxes[one], prominent=0, features=scene.features[one].copy(), crops=scene.crops[one]
    )


def _untaught(knowledge: KnowledgeBase, word: str, scenes: Iterable[PictureScene]) -> list[PictureScene]:
    """Those that are no examples of the word yet, each once."""
    concept = knowledge.meant(knowledge.concept(word)) if knowledge.is_known(word) else None
    news: dict[str, PictureScene] = {}
    for scene in scenes:
        example = Example(scene.features[0], scene.crops[0], scene.boxes[0], scene.picture_hash)
        if concept not in knowledge.examples.shown_as(example, True):
            news.setdefault(scene.picture_hash, scene)
    return [*news.values()]


def _refused(name: str, problem: str) -> BlicketError:
    return BlicketError(f'The subfolder "{printable(name)}" {problem}. Rename it or move it away. Nothing was changed.')
