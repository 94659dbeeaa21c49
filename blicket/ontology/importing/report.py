"""What an import took, and what it left out."""

from dataclasses import dataclass, field

from blicket.common.tables import counted


@dataclass(frozen=True)
class ImportReport:
    terms: int
    """How many the file names, without the obsolete ones."""
    new_concepts: int
    matched_concepts: int
    """Terms that were attached, by their labels, to words already bundled or taught."""
    new_links: int
    """Links of the hierarchy that were not known."""
    skipped_links: int
    """Links to anonymous classes, such as OWL restrictions, and values that fit no attribute."""
    format: str = ""
    changed: bool = False
    taken: dict[str, int] = field(default_factory=dict)
    """How many labels, links, parts and so on the file states, new or not."""
    removed_concepts: int = 0
    """Those that only the file's earlier version named."""
    removed_links: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    """How often each thing was skipped, by a phrase that says what and why."""
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        changes = {
            "new concepts": self.new_concepts,
            "terms attached to known words": self.matched_concepts,
            "new links": self.new_links,
            "concepts removed, which the file no longer names": self.removed_concepts,
            "links removed, which the file no longer states": self.removed_links,
        }
        lines = [f"Read {counted(self.terms, 'term')} ({self.format})."]
        for title, counts in (("Taken", self.taken), ("Changed", changes), ("Left out", self.left_out)):
            rows = [f"  {what.replace('_', ' ')}: {count:,}" for what, count in counts.items() if count]
            lines += [f"{title}:", *rows] if rows else []
        return "\n".join([*lines, *self.notes, *["Nothing was changed: all of it was known."] * (not self.changed)])
