"""The table `link`: parts and the user's own metaconcepts, each stated or denied. Callers hold a transaction."""

from blicket.ontology.database import Database

MERONYM = "meronym"


class Links:
    def __init__(self, database: Database) -> None:
        self._rows = database.optional_rows

    def add(self, subject: int, metaconcept: str, other: int, holds: bool, event: int) -> None:
        self._rows("INSERT OR IGNORE INTO link VALUES (?, ?, ?, ?, ?)", subject, metaconcept, other, holds, event)

    def stated(self, subject: int, metaconcept: str, other: int) -> bool | None:
        """True if the link was stated, False if it was denied, and None if neither."""
        sql = "SELECT holds FROM link WHERE (subject, metaconcept, object) = (?, ?, ?)"
        return next((bool(holds) for (holds,) in self._rows(sql, subject, metaconcept, other)), None)

    def parts(self, whole: int, holds: bool = True) -> list[int]:
        sql = "SELECT DISTINCT subject FROM link WHERE (object, metaconcept, holds) = (?, ?, ?)"
        return [part for (part,) in self._rows(sql, whole, MERONYM, holds)]

    def wholes(self, part: int, holds: bool = True) -> list[int]:
        sql = "SELECT DISTINCT object FROM link WHERE (subject, metaconcept, holds) = (?, ?, ?)"
        return [whole for (whole,) in self._rows(sql, part, MERONYM, holds)]

    def examples(self, metaconcept: str) -> list[tuple[int, int, bool]]:
        return self._rows("SELECT DISTINCT subject, object, holds FROM link WHERE metaconcept = ?", metaconcept)

    def metaconcepts(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT DISTINCT metaconcept FROM link ORDER BY 1")]

    def names(self, concept: int) -> bool:
        """Whether any link involves the concept."""
        return bool(self._rows("SELECT 1 FROM link WHERE subject = ?1 OR object = ?1 LIMIT 1", concept))

    def any_part_denied(self) -> bool:
        return bool(self._rows("SELECT 1 FROM link WHERE metaconcept = ? AND NOT holds LIMIT 1", MERONYM))

    def lacking(self) -> list[int]:
        """The wholes that were said to lack a part."""
        sql = "SELECT DISTINCT object FROM link WHERE metaconcept = ? AND NOT holds"
        return [whole for (whole,) in self._rows(sql, MERONYM)]

    def said_both_ways(self, concept: int) -> list[tuple[int, str, int]]:
        """The concept's links that were both stated and denied."""
        return self._rows(
            """SELECT DISTINCT subject, metaconcept, object FROM link AS denial
               CROSS JOIN link USING (subject, metaconcept, object)
               WHERE (denial.subject = ?1 OR denial.object = ?1) AND NOT denial.holds AND link.holds""",
            concept,
        )

    def move(self, concept: int, to: int) -> None:
        for end in ("subject", "object"):
            self._rows(f"UPDATE OR REPLACE link SET {end} = ? WHERE {end} = ?", to, concept)
