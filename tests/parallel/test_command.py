"""``mpiexec -n N pyneuro train``."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pyneuro.backends import machine
from pyneuro.training import RunFolder
from pyneuro.training.parallel import job
from tests.cli.test_train import checkpoint_bytes
from tests.cli.test_translate import write_pairs

FAULTY = Path(__file__).with_name("faulty.py")
PYNEURO = ["-m", "pyneuro"]


def own_lines(result):
    """What pyneuro told the user at the end, without what the launcher added."""
    return [line for line in result.err.splitlines() if line.startswith("pyneuro: ")]


def write_table(folder):
    rows = np.random.default_rng(0).normal(size=(120, 3)).round(3)
    lines = [f"{a},{b},{a * b + c / 9:.3f}\n" for a, b, c in rows]
    (folder / "table.csv").write_text("a,b,y\n" + "".join(lines), "utf-8")
    return ["train", folder / "table.csv", "--target", "y", "--out", folder / "run"]


@pytest.mark.parametrize(
    ("ranks", "kind", "options"),
    [
        (2, "text", "--model gpt --dropout 0.2 --batch-size 5"),
        (3, "text", "--model lstm --layers 2 --dropout 0.2 --batch-size 2"),  # a rank with no rows
        (2, "pairs", "--model transformer --dropout 0.2 --batch-size 51"),  # unlike paddings
        (2, "pairs", "--model seq2seq --dropout 0.2 --batch-size 51"),
        (2, "table", "--model mlp --batch-size 7"),
    ],
)
def test_ranks_give_one_processs_losses(cli, mpiexec, training, tmp_path, ranks, kind, options):
    start = {"text": lambda _: training, "pairs": write_pairs, "table": write_table}[kind](tmp_path)
    command = [*start, *options.split(), "--steps", 30, "--backend", "cython", "--json"]
    shared = mpiexec(ranks, *PYNEURO, *command).result()
    alone = cli(*command, "--out", tmp_path / "alone")

    assert shared.json["val_loss"] == pytest.approx(alone.json["val_loss"], abs=1e-4)
    assert shared.err.count(f"shared by {ranks} ranks") == 1
    assert "note: " not in shared.err
    ours, theirs = (RunFolder(tmp_path / name).load()[1].contents for name in ("run", "alone"))
    assert ours["losses"].tolist() == pytest.approx(theirs["losses"].tolist(), abs=1e-4)
    assert ours["random"].tolist() == theirs["random"].tolist()
    assert (tmp_path / "run" / "report.html").exists()


def test_a_model_that_is_fitted_in_one_go_is_saved_once(cli, mpiexec, tmp_path):
    command = [*write_table(tmp_path), "--model", "ridge", "--backend", "cython", "--json"]
    shared = mpiexec(2, *PYNEURO, *command).result().json
    assert shared["coefficients"] == cli(*command, "--overwrite").json["coefficients"]


def test_ranks_end_a_timed_run_together(mpiexec, training):
    result = mpiexec(2, *PYNEURO, *training, "--minutes", 0.005, "--json").result()
    assert result.json["steps"] >= 1


def test_a_rank_that_dies_leaves_a_run_that_resumes_to_the_same_bytes(mpiexec, training, tmp_path):
    command, run = [*training, "--steps", 40, "--dropout", 0.1], RunFolder(tmp_path / "run")
    assert mpiexec(2, FAULTY, 1, "SIGKILL", 9, *command).result().status != 0
    assert run.load()[1].step in (8, 9)  # rank 0 may have been killed while it saved the ninth

    failed = mpiexec(2, FAULTY, 1, "raise", 17, *command, "--resume").result()
    assert failed.status == 2
    assert own_lines(failed) == [
        "pyneuro: error: rank 1 failed: the disk went away; the checkpoint of step 17 is kept"
    ]

    for rank, stop, step in [(1, "SIGINT", 23), (0, "SIGTERM", 31)]:
        stopped = mpiexec(2, FAULTY, rank, stop, step, *command, "--resume").result()
        assert stopped.status == 130
        assert own_lines(stopped) == [
            f"pyneuro: stopped; the checkpoint of step {step} is kept; go on with --resume"
        ]

    assert mpiexec(2, *PYNEURO, *command, "--resume").result().status == 0
    assert mpiexec(2, *PYNEURO, *command, "--out", tmp_path / "unbroken").result().status == 0
    assert checkpoint_bytes(run.path) == checkpoint_bytes(tmp_path / "unbroken")


def test_one_process_resumes_what_two_began(cli, mpiexec, training, tmp_path):
    command = [*training, "--steps", 30, "--dropout", 0.1, "--backend", "cython", "--json"]
    assert mpiexec(2, FAULTY, 0, "raise", 12, *command).result().status == 2
    resumed, alone = cli(*command, "--resume"), cli(*command, "--out", tmp_path / "alone")
    assert "from step 12" in resumed.err
    assert resumed.json["val_loss"] == pytest.approx(alone.json["val_loss"], abs=1e-4)


def test_ranks_with_other_data_are_refused(mpiexec, training, text_file, tmp_path):
    other = tmp_path / "other.txt"
    other.write_text(text_file.read_text("utf-8") + "more", "utf-8")
    second = [":", "-n", 1, sys.executable, *PYNEURO, "train", other, *training[2:]]
    result = mpiexec(1, *PYNEURO, *training, *second).result()
    (line,) = own_lines(result)
    assert (result.status, "the data's SHA-256 is" in line) == (2, True)
    assert not (tmp_path / "run").exists()


def test_a_mistake_is_told_once(mpiexec, training):
    result = mpiexec(2, *PYNEURO, *training, "--stesp", 5).result()
    (line,) = own_lines(result)
    assert (result.status, "--stesp" in line) == (2, True)


def test_other_trainings_are_not_run_twice(mpiexec, tmp_path):
    result = mpiexec(2, *PYNEURO, "dance", "train", tmp_path, "--out", tmp_path / "run").result()
    (line,) = own_lines(result)
    assert "leave mpiexec out" in line


def test_a_launcher_of_another_mpi_is_refused(mpiexec, training, tmp_path, monkeypatch):
    monkeypatch.setenv("PMI_SIZE", "4")
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "4")  # the launcher sets its own, and leaves one
    (line,) = own_lines(mpiexec(1, *PYNEURO, *training).result())
    assert "started 4 ranks, but mpi4py sees 1" in line
    assert not (tmp_path / "run").exists()


def test_a_missing_mpi4py_says_how_to_get_it(cli, training, monkeypatch):
    monkeypatch.setenv("PMI_SIZE", "2")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    job.join.cache_clear()
    assert "pip install mpi4py" in cli(*training).mistake


@pytest.mark.parametrize(
    ("variables", "expected", "local"),
    [
        ({}, 1, 1),
        ({"SLURM_NTASKS": "8"}, 1, 1),  # a batch script, outside srun
        ({"SLURM_STEP_NUM_TASKS": "7", "SLURM_STEP_TASKS_PER_NODE": "3(x2),1"}, 7, 3),
        ({"SLURM_STEP_NUM_TASKS": "1", "PMIX_RANK": "0"}, 1, 1),
        (
            {"SLURM_STEP_NUM_TASKS": "4", "SLURM_STEP_TASKS_PER_NODE": "4", "SLURM_PTY_PORT": "1"},
            1,
            1,
        ),
        ({"SLURM_STEP_NUM_TASKS": "1", "PMI_PORT": "host:1", "MPI_LOCALNRANKS": "2"}, None, 2),
        ({"PMIX_RANK": "1"}, None, 1),
    ],
)
def test_launchers_are_detected(monkeypatch, variables, expected, local):
    monkeypatch.setattr(os, "environ", variables)
    assert (job.get_launched_rank_count(), machine.ranks_here()) == (expected, local)


def test_mpi_is_asked_when_the_launcher_gives_no_size(mpiexec):
    """As under `mpiexec -pmi-port`, which is run for real where mpiexec is MPICH's."""
    script = """if True:
        import os
        os.environ.pop("OMPI_COMM_WORLD_SIZE", None)
        import pyneuro as pn
        parallel = pn.training.DataParallel(pn.nn.Linear(1, 1))
        print(f"{parallel.rank}/{parallel.size} ", end="")"""
    version = subprocess.run(["mpiexec", "--version"], capture_output=True, text=True).stdout
    result = mpiexec(2, "-c", script, options=["-pmi-port"] * ("HYDRA" in version)).result()
    assert sorted(result.out.split()) == ["0/2", "1/2"], result.err
