"""A controller taking a robot through a routine."""

import numpy as np

from any2track_algos.deploy.controller import Controller
from any2track_algos.deploy.g1.messages import VARIANT, Reading
from any2track_algos.deploy.g1.routine import Routine
from any2track_algos.deploy.g1.simulated import STATE_HZ, SimulatedG1
from any2track_algos.deploy.g1.supervisor import PATIENCE, Answer, Phase, Supervisor
from any2track_envs.motion.clip import lowest_heights, posed
from any2track_envs.robot import CONTROL_HZ

_BALANCE_FRAMES = 2 * CONTROL_HZ


class Pilot:
    def __init__(self, controller: Controller, routine: Routine) -> None:
        self._controller, self._routine, self.frame = controller, routine, 0
        controller.reset(routine.motion)

    def answer(self, reading: Reading) -> Answer:
        target = self._controller.step(reading.quat_wxyz, reading.gyro, reading.q, reading.qd)
        (phase, joints, gravity, stature), self.frame = self._routine.at(self.frame), self.frame + 1
        lowest = lowest_heights(posed(np.concatenate([np.zeros(3), reading.quat_wxyz, reading.q])[None]))[0]
        return Answer(phase, target, joints, gravity, sag=stature + lowest)


def dry_run(controller: Controller, routine: Routine) -> str | None:
    """What stops the simulated robot on the way, if anything. `eval` does not see the blends, or these rules."""
    robot, pilot = SimulatedG1(VARIANT), Pilot(controller, routine)
    reading = robot.step()
    assert reading
    supervisor = Supervisor(0, reading, controller.kp, controller.kd, PATIENCE)
    while pilot.frame < len(routine.motion) + _BALANCE_FRAMES:
        if supervisor.phase == Phase.WAIT:
            robot.cause("start")
        for _ in range(STATE_HZ // CONTROL_HZ):
            reading = robot.step() or reading
        supervisor.hear(now := reading.tick / 1000, reading)
        robot.obey(supervisor.command(now, pilot.answer(reading) if supervisor.started else None))
        if supervisor.stopped:
            return (
                f"{supervisor.stopped}, {pilot.frame / CONTROL_HZ:.1f} s after the start ({routine.at(pilot.frame)[0]})"
            )
    return None
