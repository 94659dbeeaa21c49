import numpy as np
import pytest

import blicket
from blicket import BlicketError
from blicket.experiments.train import train
from blicket.models.folder import ModelFolder


def test_its_command_rebuilds_it_without_data(tmp_path):
    train("tabletop", None, tmp_path, steps=1, seed=0)
    assert ModelFolder.read(str(tmp_path)) == ModelFolder.read("tabletop")
    with pytest.raises(BlicketError, match="--data"):
        train("photos", None, tmp_path, steps=1, seed=0)


def test_it_has_clevrs_words_and_no_vision(kb):
    picture = np.zeros((8, 8, 3))
    with blicket.Reasoner.open(kb, "tabletop") as reasoner:
        parents = {concept.name: concept.parents for concept in reasoner.concepts()}
        assert (len(parents), parents["cyan"], parents["rubber"]) == (19, ("color",), ("material",))
        before = kb.read_bytes()
        for call in (
            lambda: reasoner.see(picture),
            lambda: reasoner.teach("This is a wug.", picture),
            lambda: reasoner.ask("Is there a tiny shiny ball behind the grey block?", picture),
        ):
            with pytest.raises(BlicketError, match="no vision"):
                call()
        assert kb.read_bytes() == before
