"""What every learner does."""

from typing import Protocol, runtime_checkable

import networkx as nx
from torch import Tensor


@runtime_checkable
class Learner(Protocol):
    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        """A new concept's embeddings [forms, width], from its embedded examples [examples, dim].

        An object falls under the concept if it falls under any form. `graph.graph["concept"]` is the concept's node.
        Its edges have the `type` "hypernym", "hyponym" or "same_kind", and lead to nodes that have an `embedding`.
        """
