"""From examples and a concept graph to an embedding."""

from blicket.learners.falcon import FalconG, FalconR, NsclGnn, NsclLstm
from blicket.learners.protocol import Learner

__all__ = ["FalconG", "FalconR", "Learner", "NsclGnn", "NsclLstm"]
