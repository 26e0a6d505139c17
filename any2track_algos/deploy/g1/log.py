"""A run's states and commands as a CSV, a row for each command, and its score."""

import csv
import queue
import threading
from pathlib import Path
from typing import TextIO

import numpy as np

from any2track_algos.deploy.g1.messages import Command, Reading
from any2track_algos.deploy.g1.supervisor import Phase, Supervisor
from any2track_envs.evaluation.metrics import ErrorMeter
from any2track_envs.motion.clip import posed
from any2track_envs.robot import JOINT_NAMES, NUM_JOINTS

_BY_JOINT = ("q", "qd", "torque", "target", "kp", "kd", "reference")
_HEADER = [
    *("phase", "seconds", "tick", "quat_w", "quat_x", "quat_y", "quat_z", "gyro_x", "gyro_y", "gyro_z"),
    *(f"{name}_{joint}" for name in _BY_JOINT for joint in JOINT_NAMES),
]


class StepLog:
    """A thread writes it, so that a slow or full disk cannot hold up a command."""

    def __init__(self, path: Path) -> None:
        self._rows: queue.SimpleQueue[tuple[Phase, np.ndarray] | None] = queue.SimpleQueue()
        self._began: float | None = None
        self._thread = threading.Thread(target=self._write, args=(path.open("w", newline="", buffering=1),))
        self._thread.start()

    def add(self, now: float, supervisor: Supervisor, command: Command, reading: Reading | None = None) -> None:
        """`reading` is the one that the command answers, if not the latest."""
        self._began, reading = self._began or now, reading or supervisor.reading
        reference = supervisor.answer.reference_q if supervisor.answer else np.full(NUM_JOINTS, np.nan)
        sensed = reading.quat_wxyz, reading.gyro, reading.q, reading.qd, reading.torque
        told = command.target, command.kp, command.kd, reference
        self._rows.put((supervisor.phase, np.concatenate([[now - self._began, reading.tick], *sensed, *told])))

    def close(self) -> None:
        self._rows.put(None)
        self._thread.join()

    def _write(self, file: TextIO) -> None:
        with file:
            (writer := csv.writer(file)).writerow(_HEADER)
            for phase, values in iter(self._rows.get, None):
                writer.writerow([phase, *values.round(5).tolist()])


def score(path: Path) -> dict[str, float] | None:
    """As the paper scores hardware: from the encoders and forward kinematics, while the motion itself plays."""
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["phase"] == Phase.PLAY and row[_HEADER[-1]]]
    if not rows:
        return None
    meter, only = ErrorMeter(1), np.zeros(1, int)
    for row in rows:
        robot, reference = (
            posed(np.array([[0, 0, 0, 1, 0, 0, 0, *(float(row[f"{name}_{joint}"]) for joint in JOINT_NAMES)]]))
            for name in ("q", "reference")
        )
        meter.add(only, robot, reference, np.zeros((1, 2)))
        meter.sums["mpjve"] *= row is not rows[0]  # unlike a trial, it does not start on its reference
    steps = {"mpjpe": len(rows), "mpjve": max(len(rows) - 1, 1)}
    errors = {name: round(1000 * meter.sums[name][0] / count, 2) for name, count in steps.items()}
    return errors | {"steps": len(rows), "seconds": round(float(rows[-1]["seconds"]) - float(rows[0]["seconds"]), 2)}
