"""The scripts here import each other, as they can when Python runs them."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))
