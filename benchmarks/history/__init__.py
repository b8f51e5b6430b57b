"""The benchmarks that asv tracks. They time the workloads that peers.py compares."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
