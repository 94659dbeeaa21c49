"""Taking in ontologies."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from blicket.common.saving import as_path
from blicket.reasoner.base import ReasonerBase

if TYPE_CHECKING:
    from blicket.ontology.importing.report import ImportReport


class Ontologies(ReasonerBase):
    def import_ontology(
        self,
        file: str | os.PathLike[str],
        *,
        language: str | None = None,
        context: str | os.PathLike[str] | None = None,
        format: str | None = None,
    ) -> ImportReport:
        """Add an ontology's terms and facts, in the place of those of the file's earlier version. All or nothing.

        `language`, such as "de", picks each term's main name. `context` is a file that stands in for a JSON-LD file's
        remote context. `format` is needed only where the file does not show it.
        """
        from blicket.ontology.graphs import Neighbourhoods
        from blicket.ontology.importing.content import understand
        from blicket.ontology.importing.labels import Ranking
        from blicket.ontology.importing.storing import store
        from blicket.ontology.reading.files import read

        ranking, context = Ranking(language), None if context is None else as_path(context)
        ontology = understand(read(as_path(file), context=context, format=format), ranking)
        with self._knowledge.transaction(write=True):
            before = Neighbourhoods(self._knowledge).taught_graphs()
            report = store(self._knowledge, ontology)
            after = Neighbourhoods(self._knowledge).taught_graphs() if report.changed else before
            self._relearn([word for word in after if after[word] != before[word]])
        return report
