"""FALCON's learners, and the baselines that keep concepts as they do."""

from blicket.learners.falcon.base import PaperLearner
from blicket.learners.falcon.nscl import NsclGnn, NsclLstm
from blicket.learners.falcon.sampling import FalconG, FalconR

LEARNERS: dict[str, type[PaperLearner]] = {
    "nscl-lstm": NsclLstm,
    "nscl-gnn": NsclGnn,
    "falcon-g": FalconG,
    "falcon-r": FalconR,
}
