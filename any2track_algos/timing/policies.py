"""Timing a trained policy: on a robot, and in an evaluation."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np

from any2track_algos.deploy.controller import Controller
from any2track_algos.timing.figures import Figure, beside_floor
from any2track_algos.trained import load_policy
from any2track_envs.evaluation.run import evaluate
from any2track_envs.motion.clip import Motion
from any2track_envs.player import Player
from any2track_envs.world.simulator import Simulator


class _Stopwatch:
    """Times each call of a method, on whichever object."""

    def __init__(self, owner: type, name: str) -> None:
        self.times: list[float] = []
        method = getattr(owner, name)

        def timed(*arguments: Any) -> Any:
            start = perf_counter()
            result = method(*arguments)
            self.times.append(perf_counter() - start)
            return result

        self.running = patch.object(owner, name, timed)


def time_evaluation(policy: Path, clips: Sequence[Motion]) -> Iterator[Figure]:
    loaded, physics, start = load_policy(policy), _Stopwatch(Simulator, "step"), perf_counter()
    with physics.running:
        result = evaluate(loaded, clips)
    name = f"evaluate, {result.trials} trials with SR {result.sr:.1f}"
    yield from beside_floor(name, perf_counter() - start, "its physics", sum(physics.times), "s")


def time_controller(policy: Path, clips: Sequence[Motion], seconds: float) -> Iterator[Figure]:
    controller, motion, network = Controller(policy), max(clips, key=len), _Stopwatch(Player, "__call__")
    frames, times, end = list(zip(motion.qpos, motion.velocities(), strict=True)), [], perf_counter() + seconds
    with network.running:
        while perf_counter() < end:
            controller.reset(motion)
            for qpos, qvel in frames:
                start = perf_counter()
                controller.step(qpos[3:7], qvel[3:6], qpos[7:], qvel[6:])
                times.append(perf_counter() - start)
    step, floor = (1000 * float(np.median(each)) for each in (times, network.times))
    yield from beside_floor("Controller.step, median", step, "its network", floor, "ms")
    yield Figure("Controller.step, 99th percentile", 1000 * np.percentile(times, 99), "ms")
