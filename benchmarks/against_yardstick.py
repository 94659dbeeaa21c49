"""The executor beside the stated baseline, in one run on one thread: `python against_yardstick.py FOLDER`.

FOLDER holds yardstick.py, a one-question-at-a-time torch interpreter, and data/clevr.
"""

import json
import runpy
import sys
from pathlib import Path

from blicket.engine.scene import CLEVR_KINDS
from blicket.experiments.bench import bench, load_workload

folder = Path(sys.argv[1])
questions = folder / "data/clevr/questions/CLEVR_val_questions.json"
scenes = folder / "data/clevr/scenes/CLEVR_val_scenes.json"

ours = bench(load_workload(questions, scenes), threads=1)
yardstick = runpy.run_path(str(folder / "yardstick.py"))["programs_per_second"]
records = {scene["image_filename"]: scene for scene in json.loads(scenes.read_text())["scenes"]}
forward, training = (
    yardstick(json.loads(questions.read_text())["questions"], records, CLEVR_KINDS, train) for train in (False, True)
)
for kind, baseline in (("forward", forward), ("cold", forward), ("training", training)):
    speed = ours[f"{kind}_programs_per_second"]
    print(f"{kind}: {speed:,} against {baseline:,.0f} programs a second, {speed / baseline:.1f} times")
