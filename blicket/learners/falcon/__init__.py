"""FALCON's learners, and the baselines that keep concepts as they do."""

from blicket.learners.falcon.base import PaperLearner
from blicket.learners.falcon.nscl import NsclGnn, NsclLstm
from blicket.learners.falcon.sampling import FalconG, FalconR

__all__ = ["FalconG", "FalconR", "NsclGnn", "NsclLstm", "PaperLearner"]
