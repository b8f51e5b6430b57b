"""meson-python, with an editable install that needs no build tools afterwards.

meson-python's own runs ninja at every import, and so fails once pip has deleted the environment
that it built in. This one installs the compiled kernels and a pointer to the source folder.
``pyneuro/backends/cython/stamp.py`` notices when the kernels have fallen behind ``ext/``.
"""

from mesonpy import (
    build_sdist,
    build_wheel,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]


def build_editable(
    wheel_directory: str,
    config_settings: dict[str, str | list[str]] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Build the wheel that ``pip install -e`` installs, and return its file's name."""
    settings = dict(config_settings or {})
    given = settings.get("setup-args", [])
    settings["setup-args"] = ["-Deditable=true", *([given] if isinstance(given, str) else given)]
    return build_wheel(wheel_directory, settings, metadata_directory)
