"""As in a container, whose user may have no home, or none that can be written."""

import errno

import huggingface_hub
import numpy as np
import pytest
import torch

from blicket.common import user_cache
from blicket.errors import HubError
from blicket.perception import pretrained
from blicket.perception.encoders import texts, towers
from blicket.perception.encoders.region_features import NAMED


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def test_a_name_is_embedded_without_a_cache(monkeypatch):
    monkeypatch.setattr(user_cache, "user_cache_path", raising(RuntimeError("could not find the home directory")))
    monkeypatch.setattr(towers, "text_tower", lambda checkpoint: lambda prompts: torch.ones(1, NAMED))
    np.testing.assert_allclose(texts.text_embedding.__wrapped__("any", ("a wug",)), NAMED**-0.5, rtol=1e-6)


def test_a_download_that_cannot_be_kept_names_the_fix(monkeypatch):
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", raising(OSError(errno.EROFS, "Read-only file system")))
    with pytest.raises(HubError, match="Set HF_HOME"):
        pretrained.fetch("a/b@c")
