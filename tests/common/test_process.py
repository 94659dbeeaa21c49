import subprocess
import sys

CYCLES = """
import gc, weakref
from blicket.common.process import freeze_loaded

class Cache:
    def __init__(self):
        self.itself, self.rows = self, [[] for _ in range(5000)]

gc.set_threshold(50_000)  # as every command does
freeze_loaded()
alive, in_use, most = weakref.WeakSet(), [], 0
for _ in range(1000):
    in_use = [*in_use[-20:], Cache()]
    alive.add(in_use[-1])
    most = max(most, len(alive))
print(most)
"""


def test_a_server_frees_old_cycles_before_they_pile_up():
    assert int(subprocess.check_output([sys.executable, "-c", CYCLES])) < 60
