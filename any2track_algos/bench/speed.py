"""Timing the suite through the interfaces that users call. Run it on an idle machine."""

import resource
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from mujoco.batch import Batch

from any2track_algos.deploy.controller import Controller
from any2track_algos.plugins import load_policy
from any2track_algos.training import train
from any2track_envs.evaluation.run import evaluate
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.library import Library
from any2track_envs.motion.loading import MotionSource, load_motions
from any2track_envs.presets import env_id
from any2track_envs.robot import NUM_JOINTS
from any2track_envs.task.actions import ActionMap

_SUBSTEPS = 3
_WARMUP_STEPS = 32  # long enough for robots to start falling, so that resets are part of what is timed
_ACTION_SPREAD = 0.5


class Figure(NamedTuple):
    name: str
    value: float
    unit: str


def time_training(motions: MotionSource, fps: float | None, minutes: float, out: Path) -> Iterator[Figure]:
    """Peak memory is a high-water mark, so this has to be the first thing that the process does."""
    train("bptt", motions, fps=fps, minutes=minutes, out=out)
    yield Figure("training, peak memory of both processes", peak_gigabytes(), "GB")


def peak_gigabytes() -> float:
    """Of this process, plus its largest child that has ended."""
    peak = sum(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def time_environments(
    motions: MotionSource, fps: float | None, num_envs: int, seconds: float, peer: str | None
) -> Iterator[Figure]:
    start = perf_counter()
    clips = load_motions(motions, fps)
    Library(clips)
    yield Figure(f"loading {len(clips)} clips", perf_counter() - start, "s")
    flat, bare = _batched_rates("Tracking", clips, num_envs, seconds)
    yield Figure(f"make_vec, {num_envs} environments", flat, "steps/s")
    yield Figure("bare mujoco.batch", bare, "steps/s")
    yield Figure("make_vec over bare", 100 * flat / bare, "%")
    if peer:
        rate = peer_rate(peer)
        yield Figure("peer", rate, "steps/s")
        yield Figure("make_vec over peer", flat / rate, "x")
    rough, _ = _batched_rates("Terrain", clips, num_envs, seconds)
    yield Figure("make_vec on terrain", rough, "steps/s")
    yield Figure("terrain over flat", 100 * rough / flat, "%")
    yield Figure("gym.make, one environment", _single_rate(clips, seconds), "steps/s")


def time_evaluation(run: Path, motions: MotionSource, fps: float | None) -> Iterator[Figure]:
    start = perf_counter()
    result = evaluate(load_policy(run), motions, fps=fps)
    yield Figure(
        f"evaluating {result.trials} trials (SR {result.sr:.1f}), loading included", perf_counter() - start, "s"
    )


def time_controller(policy: Path, motions: MotionSource, fps: float | None, seconds: float) -> Iterator[Figure]:
    controller, motion = Controller(policy), max(load_motions(motions, fps), key=len)
    frames, times, end = list(zip(motion.qpos, motion.velocities(), strict=True)), [], perf_counter() + seconds
    while perf_counter() < end:
        controller.reset(motion)
        for qpos, qvel in frames:
            start = perf_counter()
            controller.step(qpos[3:7], qvel[3:6], qpos[7:], qvel[6:])
            times.append(perf_counter() - start)
    for percentile in (50, 99):
        yield Figure(f"Controller.step, {percentile}th percentile", 1000 * np.percentile(times, percentile), "ms")


def _random_actions(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(scale=_ACTION_SPREAD, size=(*shape, NUM_JOINTS)).astype(np.float32)


def _batched_rates(env: str, clips: list[Motion], num_envs: int, seconds: float) -> tuple[float, float]:
    """Steps per second of the environment, and of bare MuJoCo repeating its every step from the same states."""
    # Same-step resets, so that every step that is counted is a simulated one.
    envs: Any = gymnasium.make_vec(env_id(env), num_envs, motions=clips, substeps=_SUBSTEPS, autoreset_mode="SameStep")
    simulator, actions = envs.episodes.simulator, _random_actions(_WARMUP_STEPS, num_envs)
    bare, to_targets = Batch(simulator.model, num_envs, simulator.batch.nthread), ActionMap(envs.config)
    envs.reset(seed=0)
    for action in actions:
        envs.step(action)
    steps, in_env, in_bare = 0, 0.0, 0.0
    while in_env < seconds:
        action = actions[steps % len(actions)]
        bare.state[:] = simulator.batch.state
        bare.ctrl = to_targets(action.clip(-1, 1), envs.episodes.library.lookahead(envs.episodes.rows)(1))
        start = perf_counter()
        envs.step(action)
        middle = perf_counter()
        bare.step(nstep=_SUBSTEPS)
        steps, in_env, in_bare = steps + 1, in_env + middle - start, in_bare + perf_counter() - middle
    return steps * num_envs / in_env, steps * num_envs / in_bare


def _single_rate(clips: list[Motion], seconds: float) -> float:
    env, actions = gymnasium.make(env_id("Tracking"), motions=clips), _random_actions(1000)
    env.reset(seed=0)
    env.step(actions[0])
    steps, start = 0, perf_counter()
    while (elapsed := perf_counter() - start) < seconds:
        _, _, terminated, truncated, _ = env.step(actions[steps % len(actions)])
        if terminated or truncated:
            env.reset()
        steps += 1
    return steps / elapsed


def peer_rate(command: str) -> float:
    done = subprocess.run(shlex.split(command), capture_output=True, text=True)
    try:
        return float(done.stdout.split()[-1])
    except (IndexError, ValueError):
        raise ValueError(f"the peer's command printed no steps per second: {done.stderr[-200:]}") from None
