import pytest

import blicket


@pytest.fixture
def perceiver(kb):
    """With the one detector that needs no network."""
    with blicket.Reasoner.open(kb, detector="proposals") as reasoner:
        yield reasoner
