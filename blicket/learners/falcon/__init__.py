"""FALCON's learners, and the baselines that keep concepts as they do."""

from blicket.learners.falcon.paper_learners import FalconG, FalconR, NsclGnn, NsclLstm, PaperLearner

__all__ = ["FalconG", "FalconR", "NsclGnn", "NsclLstm", "PaperLearner"]
