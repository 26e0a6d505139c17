"""A G1 in MuJoCo that is driven as the real one is: by whatever command it got last, on every 2 ms step."""

from collections.abc import Callable

import mujoco
import numpy as np

from any2track_algos.deploy.g1.messages import Command, Keys, Reading
from any2track_envs.config import Config
from any2track_envs.motion.clip import standing_pose
from any2track_envs.robot import CONTROL_HZ, NUM_JOINTS
from any2track_envs.validation import check_names
from any2track_envs.world.scene import build_model

STATE_HZ = 500
_PRESS_STEPS = STATE_HZ // 5
_KNEE = 3


class SimulatedG1:
    """It hangs from a hoist with its feet just on the floor, until `start`."""

    def __init__(self, variant: int) -> None:
        self._model = build_model(Config(substeps=STATE_HZ // CONTROL_HZ), None)
        self._data, self._variant, self._steps = mujoco.MjData(self._model), variant, 0
        self._keys, self._released = Keys(0), 0
        self.events: dict[str, Callable[[], object]] = {
            "start": self._start,
            "select": lambda: self._press(Keys.SELECT),
            "shove": lambda: self._data.qvel[:6].__iadd__([4, 0, 0, 0, 8, 0]),
            "overheat": lambda: self._temperatures[_KNEE].fill(125),
            "fault": lambda: self._faults.put(_KNEE, 1),
            "silence": lambda: setattr(self, "_silent", not self._silent),
            "hoist": self._hoist,
        }
        self._hoist()
        self.obey(Command(variant, *np.zeros((3, NUM_JOINTS))))

    def cause(self, event: str) -> None:
        check_names("event", [event], self.events)
        self.events[event]()

    def obey(self, command: Command) -> None:
        if command.variant == self._variant and np.isfinite(command[1:]).all():
            self._model.actuator_gainprm[:, 0] = 1
            self._model.actuator_biasprm[:, 1], self._model.actuator_biasprm[:, 2] = -command.kp, -command.kd
            self._data.ctrl[:] = command.kp * command.target + command.kd * command.speed + command.torque

    def step(self) -> Reading | None:
        data, self._steps = self._data, self._steps + 1
        mujoco.mj_step(self._model, data)
        if self._hoisted:
            data.qpos[:7], data.qvel[:6] = self._hanging, 0
        if self._silent:
            return None
        sensed = data.qpos[3:7], data.qvel[3:6], data.qpos[7:], data.qvel[6:], data.actuator_force
        health = self._temperatures, self._faults
        keys = self._keys if self._steps < self._released else Keys(0)
        tick = self._steps * 1000 // STATE_HZ % 2**32
        return Reading._make([tick, self._variant, *(part.copy() for part in (*sensed, *health)), keys, True])

    def _hoist(self) -> None:
        """Also mends it."""
        self._data.qpos[:], self._data.qvel[:] = standing_pose(), 0
        self._hoisted, self._hanging, self._silent = True, self._data.qpos[:7].copy(), False
        self._temperatures, self._faults = np.full((NUM_JOINTS, 2), 35), np.zeros(NUM_JOINTS, int)

    def _start(self) -> None:
        self._press(Keys.A)
        self._hoisted = False

    def _press(self, keys: Keys) -> None:
        self._keys, self._released = keys, self._steps + _PRESS_STEPS
