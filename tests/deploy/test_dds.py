"""The real SDK and DDS, on loopback in a network namespace. Watchdogs get a long patience, so that nothing is timed."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from any2track_algos.cli.main import main
from any2track_algos.deploy.g1 import network
from tests.helpers import ROOT, isolated

REASONS = {
    "select": ("stop button", 0),
    "ctrl-c": ("interrupted", 0),
    "silence": ("stale", 1),
    "fault": ("left_knee reports a fault", 1),
    "overheat": ("left_knee is overheating", 1),
    "nan": ("not finite", 1),
    "wild": ("wild target", 1),
    "shove": ("falling", 1),
    "intruder": ("another program", 1),
    "hung-policy": ("does not answer", 1),
    "killed-policy": ("", -9),
    "hung-guard": ("guard's process", 1),
    "killed-guard": ("guard's process", 1),
}
REFUSALS = {"rival": "another program", "variant": "mode_machine is 11", "built-in": "built-in controller"}


@pytest.fixture(scope="module")
def outcomes(exported):
    if not find_spec("unitree_sdk2py"):
        pytest.skip("needs `make dds`")
    flags = ["--clip", "wave", "--trim", "1", "2", "--patience", "1"]
    command = [*isolated(), sys.executable, "-m", "tests.deploy.rehearsal", exported, "--", *flags]
    printed = subprocess.run(command, cwd=ROOT, check=True, timeout=600, stdout=subprocess.PIPE, text=True).stdout
    return {found["name"]: found for found in map(json.loads, re.findall("^{.*", printed, re.MULTILINE))}


@pytest.mark.parametrize("name", REASONS)
def test_a_fault_leads_to_damping_for_good(name, outcomes):
    reason, code = REASONS[name]
    assert reason in outcomes[name].get("stopped", "")
    assert (outcomes[name]["stayed"], outcomes[name]["code"]) == (True, code)


def test_a_whole_run_is_scored(outcomes):
    assert outcomes["select"]["scores"]["steps"] == 51
    assert outcomes["select"]["complete"]
    assert not outcomes["fault"]["complete"]
    assert 0 < outcomes["select"]["scores"]["mpjpe"] < 40


@pytest.mark.parametrize("name", REFUSALS)
def test_it_sends_nothing_to_a_robot_that_is_not_its_own(name, outcomes):
    assert REFUSALS[name] in outcomes[name]["said"]
    assert (outcomes[name]["sent"], outcomes[name]["code"]) == (False, 2)


@pytest.mark.parametrize("words", [["sim-robot"], ["deploy", "any2track-lafan1"]])
def test_another_version_of_cyclone_is_refused_before_it_is_imported(words, monkeypatch, capsys):
    monkeypatch.setattr(network, "version", lambda _: "11.0.1")
    monkeypatch.setitem(sys.modules, "cyclonedds", None)
    assert main(words) == 2
    assert "0.10.2 exactly, and found 11.0.1" in capsys.readouterr().err


def test_a_real_robot_needs_a_person_at_a_terminal(exported, monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("any2track_algos.cli.deploy.check_network", lambda _: None)
    monkeypatch.setattr("any2track_algos.cli.deploy.run_session", lambda *_: pytest.fail("it went on"))
    words = ["deploy", str(exported), "--clip", "jump", "--interface", "made-up", "--out", str(tmp_path)]
    assert main(words) == 2
    assert "typed at a terminal" in capsys.readouterr().err
    assert main([*words, "--patience", "1"]) == 2
    assert "at most 0.06" in capsys.readouterr().err
