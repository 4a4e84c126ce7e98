"""Where the suite finds `grapline` and the probes."""

import os
from pathlib import Path

BIN_DIR = Path(os.environ.get("GRAPLINE_BIN_DIR", Path(__file__).parents[2] / "target" / "release")).resolve()
