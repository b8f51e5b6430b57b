"""A fingerprint of the extension's sources, to tell a stale build from a fresh one.

The build runs this file, and stores what it prints as the compiled package's ``__init__.py``.
"""

from pathlib import Path
from zlib import crc32

CHECKOUT = Path(__file__).resolve().parents[3]


def source_stamp() -> int | None:
    """A checksum of ``ext/``, or None in an installed copy, which came with its own build."""
    sources = CHECKOUT / "ext"
    if not (sources / "kernels.pyx").exists():
        return None
    files = sorted(path for path in sources.iterdir() if path.suffix in (".pyx", ".pxd", ".h"))
    return crc32(b"".join(path.read_bytes() for path in files))


if __name__ == "__main__":
    print(f"STAMP = {source_stamp()}")
