import sys
from pathlib import Path

from any2track_algos.matrix.plan import MatrixPlan
from any2track_algos.matrix.spec import read_matrix
from any2track_envs import load_motions

BENCH = ["bench", "m.toml", "--out", "out", "--import", "leaning"]
COMMAND = [sys.executable, "-m", "any2track_algos.cli", *BENCH]


def write_matrix(methods, top=""):
    defaults = {"motions": "'builtin'", "trials": 3, "budget": "{steps = 8}", "conditions": "['Tracking']"}
    lines = [f"{key} = {value}" for key, value in defaults.items() if f"\n{key} =" not in f"\n{top}"]
    Path("m.toml").write_text("\n".join([*lines, top, "[methods]", methods]))


def planned(methods, top="", motions=None):
    write_matrix(methods, top)
    return MatrixPlan(read_matrix(Path("m.toml")), load_motions(motions))


def lean(name, settings=""):
    return f"{name} = {{method = 'leaning:Lean'{', ' if settings else ''}{settings}}}\n"


def starts(folder):
    """The steps already done, the process, the node and the run folder of each start of a training."""
    return [line.split() for line in (folder / "starts").read_text().splitlines()]
