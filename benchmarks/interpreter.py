"""An executor that runs calls in another Python interpreter, which may be another version.

``multiprocessing`` cannot do that: it sends the parent's ``sys.path`` to the child.
"""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor


class InterpreterExecutor(ThreadPoolExecutor):
    """Calls and results travel as pickles over the standard streams of ``python``."""

    def __init__(self, python):
        super().__init__(max_workers=1)
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self._process = subprocess.Popen(
            [python, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )

    def submit(self, function, *arguments):
        return super().submit(self._call_remotely, function, arguments)

    def _call_remotely(self, function, arguments):
        pickle.dump((function, arguments), self._process.stdin, protocol=5)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)  # EOFError if the call raised; see its traceback

    def shutdown(self, *args, **options):
        super().shutdown(*args, **options)
        self._process.stdin.close()
        self._process.wait()


def serve_calls():
    results = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that a print cannot corrupt a result
    while sys.stdin.buffer.peek(1):
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(*arguments), results, protocol=5)
        results.flush()


if __name__ == "__main__":
    serve_calls()
