"""All that is known of the files of earlier releases. What is here is frozen: add to it, and change nothing.

Reading never writes, so an older file may be read-only. Its first change upgrades it, in the same transaction.
Until then:

- A file of an older format lacks some tables, and `Database.optional_rows` takes them to be empty.
- A words-only file has the words of `tabletop`, and no heads or embeddings. Temporary tables, which SQLite finds
  before the file's own, hold those of the bundled model.

A new format and a migration are needed for any change to the schema, to `fold` (whose results are stored), or to the
meaning of an embedding or a head. tests/fixtures keeps a file of each format, which must open with the same answers.
"""

import json
import re
import sqlite3
from functools import cache
from pathlib import Path

APPLICATION_ID = int.from_bytes(b"BLKT")
FORMAT_VERSION = 7
SCHEMA = Path(__file__).with_name("schema")

WORDS_ONLY_SETTINGS = {"relations": ["front", "behind"]}
_WORDS_ONLY_JSON = json.dumps(WORDS_ONLY_SETTINGS)
TABLETOP = Path(__file__).parents[1] / "models" / "tabletop"
OVERLAID = ("model", "embedding")


def version(connection: sqlite3.Connection) -> int:
    """The file's format, or 0 if it is blank."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def upgrade(connection: sqlite3.Connection, target: int = FORMAT_VERSION) -> None:
    """Take a blank or an older file to a format."""
    drop_overlay(connection)  # or the scripts would change the temporary tables
    current = version(connection)
    for format, script in _scripts():
        if current < format <= target:
            # Not executescript, which would commit before the caller has filled the tables.
            for statement in script.split(";\n"):
                connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {target}")
    update_overlay(connection)


def is_table_of_later_format(connection: sqlite3.Connection, error: sqlite3.OperationalError) -> bool:
    """Whether a query failed only because the file is older than one of the tables that it names."""
    return _formats_of_tables().get(str(error).removeprefix("no such table: "), 0) > version(connection)


@cache
def _scripts() -> list[tuple[int, str]]:
    """Each script, after the format that it leads to, with which its name starts."""
    scripts = sorted((int(file.stem.partition("-")[0]), file) for file in SCHEMA.glob("*.sql"))
    return [(format, file.read_text("utf-8")) for format, file in scripts]


@cache
def _formats_of_tables() -> dict[str, int]:
    """The first format that has each table."""
    newest_first = sorted(_scripts(), reverse=True)
    return {table: format for format, script in newest_first for table in re.findall(r"CREATE TABLE (\w+)", script)}


def update_overlay(connection: sqlite3.Connection) -> None:
    """Give a words-only file its temporary tables, and take them from any other.

    Every transaction starts with this, since another process may have changed the file or undone that change.
    """
    if not _is_words_only(connection):
        drop_overlay(connection)
    elif not _has_overlay(connection):
        for table in OVERLAID:
            connection.execute(f"CREATE TEMP TABLE {table} AS SELECT * FROM main.{table}")
        add_vision(connection)


def drop_overlay(connection: sqlite3.Connection) -> bool:
    """Whether there was one."""
    if not _has_overlay(connection):
        return False
    for table in OVERLAID:
        connection.execute(f"DROP TABLE temp.{table}")
    return True


def add_vision(connection: sqlite3.Connection) -> None:
    """Write the bundled model's heads and embeddings: to the overlay if there is one, and else to the file.

    A word that was forgotten has no bundled label, and so stays forgotten.
    """
    import safetensors.numpy

    settings = json.loads((TABLETOP / "model.json").read_bytes())["settings"]
    heads = (TABLETOP / "heads.safetensors").read_bytes()
    connection.execute("UPDATE model SET settings = ?, heads = ?", (json.dumps(settings), heads))
    # Readers cache a vector by its id, so the overlay and the file must use the same ids.
    embeddings = sorted(safetensors.numpy.load_file(TABLETOP / "concepts.safetensors").items())
    connection.executemany(
        """INSERT INTO embedding SELECT ?, concept, 'bundled', with_checksum(?)
           FROM label JOIN event ON event.id = event WHERE key = ? AND origin = 'bundled' LIMIT 1""",
        [(number, vector.tobytes(), word) for number, (word, vector) in enumerate(embeddings, 1)],
    )


def _is_words_only(connection: sqlite3.Connection) -> bool:
    try:
        return bool(connection.execute("SELECT 1 FROM main.model WHERE settings = ?", [_WORDS_ONLY_JSON]).fetchall())
    except sqlite3.OperationalError:  # the file is blank, or lacks the table, which `check` reports
        return False


def _has_overlay(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("SELECT 1 FROM temp.sqlite_schema WHERE name = 'model'").fetchall())
