"""A test with a missing requirement is deselected and reported, or fails under --no-skips."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

SAMPLE_TESTS = """
import pytest

def test_without_requirements(): pass

def test_with_fixture(real_data): pass

@pytest.mark.requires("real-data")
def test_with_marker(): pytest.skip("no corpus")
"""


@pytest.fixture
def run_pytest(tmp_path):
    """Run the files in ``tmp_path`` with this suite's options, and without real data."""
    (tmp_path / "test_sample.py").write_text(SAMPLE_TESTS)
    command = [sys.executable, "-m", "pytest", "-q", "-c", ROOT / "pyproject.toml"]
    command += ["-p", "tests.conftest", "-p", "no:cacheprovider", "--rootdir=.", "."]
    variables = {"PYTHONPATH": str(ROOT), "PYNEURO_TEST_DATA": "", "PYTEST_ADDOPTS": ""}

    def run(*options):
        return subprocess.run(
            [*command, *options],
            cwd=tmp_path,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize("worker_count", ["0", "2"])
def test_deselected_tests_are_counted_once_on_one_line(run_pytest, worker_count):
    result = run_pytest("-n", worker_count)
    assert result.returncode == 0, result.stdout + result.stderr
    *_, summary, totals = result.stdout.splitlines()
    assert summary == "Deselected for missing requirements: 2 for real data (set PYNEURO_TEST_DATA)"
    assert totals.startswith("1 passed")
    assert "skipped" not in totals


def test_no_skips_fails_on_missing_requirements_and_skipped_modules(run_pytest, tmp_path):
    (tmp_path / "test_module.py").write_text("import pytest; pytest.importorskip('not_installed')")
    result = run_pytest("--no-skips", "--continue-on-collection-errors")
    assert result.returncode == pytest.ExitCode.TESTS_FAILED
    assert result.stdout.splitlines()[-1].startswith("1 failed, 1 passed, 2 errors"), result.stdout
