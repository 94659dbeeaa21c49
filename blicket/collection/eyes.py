"""Which detector sees a folder's pictures, and on which machines."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from blicket.collection import seeing
from blicket.errors import BlicketError
from blicket.ontology.knowledge import KnowledgeBase
from blicket.perception.detectors.choice import SETTINGS, Source, detector_name

if TYPE_CHECKING:
    from blicket.collection.index import Index
    from blicket.perception.scenes import Perception


@dataclass(frozen=True)
class Eyes:
    knowledge: KnowledgeBase
    perception: Callable[[], Perception]
    named: Source | None
    """The detector that the user chose in place of the model's."""
    scheduler: str | None = None
    device: str | None = None
    """The one that the user named, which a cluster's workers take too."""

    def detector(self, index: Index | None) -> str:
        """An index keeps its detector until another is named, so that no plain command throws it away."""
        if self.named is not None:
            return detector_name(self.named)
        with self.knowledge.transaction():
            return str(self.knowledge.settings()["detector"]) if index is None else index.detector

    def see(self, index: Index, files: Sequence[seeing.File]) -> Iterator[seeing.Outcomes]:
        """As the rest of the index was seen."""
        detector = self._source(index)
        if self.scheduler is not None:
            from blicket.collection.cluster import Recipe, see_on_cluster

            with self.knowledge.transaction():
                recipe = Recipe(self.knowledge.settings(), self.knowledge.heads(), detector, self.device)
            return see_on_cluster(self.scheduler, recipe, files)
        own = self.perception()
        return seeing.see_files(own if detector is self.named else replace(own, detector=index.detector), files)

    def _source(self, index: Index) -> Source | None:
        """None for the model's own."""
        if index.detector == self.detector(None):
            return self.named
        if index.detector not in SETTINGS.values():
            raise BlicketError(
                f"{index.folder} was indexed with the detector {index.detector}. Name that detector again for its new "
                "pictures, or start anew after `blicket index FOLDER --drop`."
            )
        return index.detector
