"""What a script pays before its first line of work, in a new process."""

import subprocess
import sys

FIRST_TENSOR = "import pyneuro; pyneuro.zeros(1, backend={!r})"


class StartUp:
    params = ("python", "cython")
    param_names = ("backend",)

    def timeraw_import(self, backend):
        return FIRST_TENSOR.format(backend)

    def track_import_memory(self, backend):
        measure = "; import machine; print(machine.peak_megabytes())"
        script = f"import sys; sys.path = {sys.path}; {FIRST_TENSOR.format(backend)}{measure}"
        return float(subprocess.check_output([sys.executable, "-c", script]))

    track_import_memory.unit = "MB"
