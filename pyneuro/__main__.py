"""``python -m pyneuro`` is the ``pyneuro`` command."""

import sys

from pyneuro.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
