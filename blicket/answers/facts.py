"""What was stated of a word, and by which lesson, file or model. Callers hold a transaction."""

import json
from collections.abc import Iterator, Sequence

from blicket.answers.grounds import Stated, Telling
from blicket.grammar.statements import Link
from blicket.ontology.chains import KIND_OF, SAME_KIND, VALUE_OF
from blicket.ontology.database import Database
from blicket.ontology.knowledge import MAIN_NAME, Relation

MOST = 16  # of each sort
VERBS = {Relation.KIND_OF: KIND_OF, Relation.VALUE_OF: VALUE_OF, Relation.SAME_KIND: SAME_KIND}

TELLING = "event.origin, event.text, event.time"
NAMES = ", ".join(f"(SELECT {MAIN_NAME} FROM concept WHERE id = {end})" for end in ("subject", "object"))
LINEAGE = f"""WITH RECURSIVE above (id) AS (VALUES (?1) UNION SELECT object FROM above CROSS JOIN fact
              ON subject = id AND relation = 'kind_of' LIMIT {MOST})"""
UPWARDS = f"""{LINEAGE} SELECT {NAMES}, relation, {TELLING} FROM above CROSS JOIN fact ON subject = above.id
              JOIN event ON event.id = event LIMIT {MOST}"""
LINKS = f"""{LINEAGE} SELECT {NAMES}, metaconcept, holds, {TELLING} FROM link JOIN event ON event.id = event
            WHERE subject = ?1 OR object IN above LIMIT {MOST}"""
# The facts on the ways from the kinds ?2 up to the word. A model's own are too many, and tell a user nothing.
# With min(), SQLite takes the other columns from the row of the first event.
FROM_KINDS = f"""
    WITH RECURSIVE way (kind, hypernym) AS
        (SELECT NULL, value FROM json_each(?2) UNION SELECT subject, object FROM way CROSS JOIN fact
         ON subject = hypernym AND subject != ?1 AND relation != 'same_kind'),
    below (id) AS (VALUES (?1) UNION SELECT kind FROM below JOIN way ON hypernym = id)
    SELECT {NAMES}, relation, {TELLING} FROM way CROSS JOIN fact ON subject = kind AND +object = hypernym
    JOIN event ON event.id = event WHERE hypernym IN below
    GROUP BY subject, object HAVING min(event) AND origin != 'bundled' LIMIT {MOST}"""


def stated_of(database: Database, concept: int, kinds: Sequence[int]) -> tuple[Stated, ...]:
    """Each fact once. Of a word that has none, where it was first named."""
    first: dict[str, Stated] = {}
    for stated in _statements(database, concept, kinds):
        first.setdefault(stated.fact, stated)
    if first:
        return tuple(first.values())
    sql = f"SELECT {TELLING} FROM term JOIN event ON event.id = event WHERE concept = ? ORDER BY event LIMIT 1"
    return tuple(Stated("", Telling(*told)) for told in database.rows(sql, concept))


def _statements(database: Database, concept: int, kinds: Sequence[int]) -> Iterator[Stated]:
    definition = f"SELECT {TELLING} FROM definition JOIN event ON event.id = event WHERE concept = ?"
    for told in database.rows_since(2, definition, concept):
        yield Stated("", Telling(*told))
    below = database.rows(FROM_KINDS, concept, json.dumps(kinds)) if kinds else []
    for subject, other, relation, *told in below + database.rows(UPWARDS, concept):
        yield Stated(f'"{subject}" {VERBS[relation]} "{other}"', Telling(*told))
    for subject, other, metaconcept, holds, *told in database.rows_since(4, LINKS, concept):
        yield Stated(str(Link(subject, metaconcept, other, holds)), Telling(*told))
