"""`any2track bench`, with real processes."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import filelock
import pytest

from any2track_algos import load_policy
from any2track_algos.cli.main import main
from any2track_algos.common.run_folder import RunFolder
from any2track_algos.matrix.work import CellWorker
from any2track_envs import evaluate
from tests.helpers import ROOT, TINY_PPO, isolated, wait_for
from tests.matrix.helpers import BENCH, COMMAND, lean, planned, starts, write_matrix


def results():
    return json.loads(Path("out/results.json").read_text())


def is_free(run):
    try:
        with filelock.FileLock(Path(run, ".lock")).acquire(blocking=False):
            return True
    except filelock.Timeout:
        return False


def test_built_in_methods_start_from_one_base_and_score_as_evaluate_does(here):
    sizes = ", ".join(f"{key} = {json.dumps(value)}" for key, value in TINY_PPO.items())
    top = f"budget = {{steps = 1600}}\nbase = {{}}\ntraining = {{env = 'Payload', {sizes}}}\nconditions = ['Push']"
    write_matrix("rma = {}\nrma-stage-1 = {method = 'rma', oracle = true}\nany2track-no-world-model = {}", top)
    assert main(BENCH) == 0
    methods = results()["methods"]
    runs = {name: here / "out" / method["runs"][0]["folder"] for name, method in methods.items()}
    assert len(list(here.glob("out/**/run.json"))) == 3
    (base,) = {RunFolder(run).read_plan().settings["init"] for run in runs.values()}
    assert RunFolder(base).read_plan().env == "Tracking"
    for name, method in methods.items():
        expected = evaluate(load_policy(runs[name], oracle=name == "rma-stage-1"), env="Push", trials=3)
        assert method["scores"]["Push"]["mpjpe"]["mean"] == pytest.approx(expected.mpjpe, abs=1e-3)
        assert method["oracle"] == (name == "rma-stage-1")
        assert 1600 <= method["runs"][0]["steps"] < 1800
    assert results()["paper"]["scores"]["rma"]["Push"]["sr"] == 51.8


def test_failures_spare_the_other_cells_and_a_rerun_does_only_what_is_left(here, capsys):
    good = lean("good", f"diary = '{here}'")
    write_matrix(lean("raises", "fault = 'raise'") + lean("crashes", "fault = 'crash'") + good)
    assert main(BENCH) == 1
    printed, first = capsys.readouterr().out, results()
    assert "FAILED train raises, seed 0: RuntimeError: <b>it broke</b>" in printed
    assert "FAILED train crashes, seed 0: the worker process ended with exit code 7" in printed
    assert [bool(method["scores"]) for method in first["methods"].values()] == [False, False, True]
    assert "&lt;b&gt;it broke" in (here / "out/report.html").read_text()
    write_matrix(good)
    assert main(BENCH) == 0
    assert results()["methods"]["good"] == first["methods"]["good"]
    assert len(starts(here)) == 1


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_runner_leaves_no_worker_and_a_waiting_one_goes_on_from_there(stop, code, here):
    write_matrix(lean("a", f"diary = '{here}'"))
    (here / "pause").touch()
    with subprocess.Popen(COMMAND, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as first:
        try:
            wait_for(lambda: list(here.glob("paused-*")))
            second = subprocess.Popen(COMMAND, stderr=subprocess.PIPE, text=True)
            assert "another runner" in second.stderr.readline()
            second.send_signal(signal.SIGSTOP)
        finally:
            first.send_signal(stop)
    try:
        wait_for(lambda: is_free(starts(here)[0][3]))
    finally:
        (here / "pause").unlink()
        second.send_signal(signal.SIGCONT)
        second.communicate()
    assert (first.returncode, second.returncode) == (code, 0)
    assert [start[0] for start in starts(here)] == ["0", "4"]
    assert results()["methods"]["a"]["runs"][0]["steps"] == 8
    assert "Interrupted and resumed" in Path("out/table.md").read_text()


def test_a_worker_with_other_code_refuses_the_cell(here):
    plan = planned(lean("a"))
    (here / "leaning.py").write_text((here / "leaning.py").read_text() + "# edited\n")
    assert "not the runner's" in CellWorker(plan.motions).perform(plan.cells[0], here / "out")
    assert not plan.cells[0].is_done(here / "out")


def test_a_ray_cluster_finishes_though_a_node_is_killed(here):
    pytest.importorskip("ray")
    write_matrix(lean("a", f"diary = '{here}'"), "seeds = [0, 1]")
    subprocess.run(
        [*isolated(), sys.executable, "-m", "tests.matrix.two_nodes", here], cwd=ROOT, check=True, timeout=600
    )
    begun = starts(here)
    assert sorted((steps, node) for steps, _, node, _ in begun) == [("0", "doomed"), ("0", "head"), ("4", "head")]
    assert not any(Path(run).is_relative_to(here / "out") for *_, run in begun)
    method = results()["methods"]["a"]
    for run, score in zip(method["runs"], method["scores"]["Tracking"]["mpjpe"]["seeds"], strict=True):
        assert score == pytest.approx(evaluate(load_policy(here / "out" / run["folder"]), trials=3).mpjpe, abs=1e-3)
