"""Learners: each learns a word's embeddings from examples and a concept graph, and scores the word on objects.

`learner.py` has the protocol and the defaults, and `lookup.py` the list of the built-in learners.
"""

from blicket.learners.falcon import FalconG, FalconR, NsclGnn, NsclLstm
from blicket.learners.fitting import FittingLearner
from blicket.learners.known import KnownWords
from blicket.learners.learner import BaseLearner, Learner, UpperBound
from blicket.learners.lookup import find_learner

__all__ = [
    "BaseLearner",
    "FalconG",
    "FalconR",
    "FittingLearner",
    "KnownWords",
    "Learner",
    "NsclGnn",
    "NsclLstm",
    "UpperBound",
    "find_learner",
]
