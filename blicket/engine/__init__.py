"""Programs and scenes to answers. `Executor` is the way in."""

from blicket.engine.executor import Executor
from blicket.engine.measures import Measure
from blicket.engine.result import Result
from blicket.engine.scene import Scene
from blicket.engine.tape import Tape

__all__ = ["Executor", "Measure", "Result", "Scene", "Tape"]
