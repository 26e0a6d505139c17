"""Two real processes under torchrun, in a network of their own."""

import shlex
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest

from any2track_algos import train
from any2track_algos.common import team
from any2track_algos.common.run_folder import CHECKPOINT, RunFolder
from any2track_algos.common.shared_run import pool_failures
from any2track_envs.motion.library import Library
from any2track_envs.motion.sampling import StartSampler
from tests.helpers import ROOT, TINY, TINY_PPO, flags, isolated


def torchrun(folder, method, settings, meanwhile=":"):
    """`meanwhile` is shell, since a process's number holds only inside the namespace."""
    words = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    words += ["-m", "tests.algos.ranks", str(folder), method, *flags(settings), "--out", str(folder / "run")]
    script = f"ip link set lo up; export GLOO_SOCKET_IFNAME=lo; {shlex.join(words)} & {meanwhile}; wait $!"
    return subprocess.run([*isolated(), "sh", "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=600)


def assert_ranks_agree(folder, done, robots):
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == [str(folder / "run")]
    leader, other = (dict(np.load(folder / f"{rank}.npz")) for rank in range(2))
    assert leader.pop("touched") > 0 and other.pop("touched") == 0
    assert leader["failures"].any() and leader["robots"] == robots // 2
    np.testing.assert_equal(leader, other)
    assert RunFolder(folder / "run").read_arrays(CHECKPOINT)["steps"] == leader["steps"]


def test_two_ranks_end_with_the_same_weights_normalisers_and_statistics(tmp_path):
    settings = TINY_PPO | {"critic_rounds": 1, "replay_batch": 4, "steps": 1500}
    assert_ranks_agree(tmp_path, torchrun(tmp_path, "rma", settings), TINY_PPO["num_envs"])


def test_a_dead_rank_ends_the_job_and_the_run_resumes_at_another_size(tmp_path):
    run = RunFolder(tmp_path / "run")
    kill = f"while [ ! -e {run / CHECKPOINT} ] && kill -0 $!; do sleep 0.1; done; kill -9 $(cat {tmp_path}/1.pid)"
    done = torchrun(tmp_path, "bptt", TINY | {"minutes": 10}, kill)
    assert done.returncode and "cannot reach the job's other processes" in done.stderr
    before = run.read_arrays(CHECKPOINT)
    train("bptt", out=run, resume=True, steps=int(before["steps"]) + 200)
    after = run.read_arrays(CHECKPOINT)
    assert after["rounds"] > before["rounds"]
    more = {"resume": [], "steps": int(after["steps"]) + 200}
    assert_ranks_agree(tmp_path, torchrun(tmp_path, "bptt", more), TINY["num_envs"])


def test_a_method_that_cannot_share_its_work_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(team, "size", lambda: 2)
    with pytest.raises(ValueError, match="cannot train under torchrun"):
        train("anytracker", out=tmp_path / "run")


def test_pooled_failures_are_those_that_one_process_would_have_counted(clips, monkeypatch):
    alone, *ranks = (StartSampler(Library([clips["walk"]]), uniform_share=0.4) for _ in range(3))
    monkeypatch.setattr(team, "size", lambda: 2)
    for failed in [], [3, 70, 120, 130], [5, 160]:
        rows = np.array(failed, int)
        for sampler, own in zip([alone, *ranks], [rows, rows[::2], rows[1::2]], strict=True):
            sampler.record_failures(own)
        monkeypatch.setattr(team, "total", Mock(return_value=ranks[0].failures + ranks[1].failures))
        for sampler in ranks:
            pool_failures(sampler)
    assert alone.failures.sum() == 6
    np.testing.assert_equal(ranks[0].failures, alone.failures)
