"""Timing the environments, beside bare MuJoCo."""

from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np
from mujoco.batch import Batch

from any2track_algos.timing.figures import Figure, beside_floor, peer_rate
from any2track_envs.motion.library import Library
from any2track_envs.presets import env_id
from any2track_envs.robot import NUM_JOINTS
from any2track_envs.task.actions import ActionMap

_SUBSTEPS = 3
_WARMUP_STEPS = 32  # long enough for robots to start falling, so that resets are part of what is timed
_ACTION_SPREAD = 0.5


def time_environments(
    library: Library, envs: Sequence[str], sizes: Sequence[int], seconds: float, peer: str | None
) -> Iterator[Figure]:
    """The peer is set beside the first id at the first size."""
    for env in envs:
        for size in sizes:
            rate, bare = _batched_rates(env, library, size, seconds)
            yield from beside_floor(f"make_vec, {size} of {env}", rate, "bare mujoco.batch", bare, "steps/s")
            if peer:
                yield Figure("peer", theirs := peer_rate(peer), "steps/s")
                yield Figure("make_vec over peer", rate / theirs, "x")
                peer = None
        yield Figure(f"gym.make, {env}", _single_rate(env, library, seconds), "steps/s")


def _random_actions(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(scale=_ACTION_SPREAD, size=(*shape, NUM_JOINTS)).astype(np.float32)


def _batched_rates(env: str, library: Library, size: int, seconds: float) -> tuple[float, float]:
    """Steps per second of the environment, and of bare MuJoCo repeating its every step from the same states."""
    # Same-step resets, so that every step that is counted is a simulated one.
    envs: Any = gymnasium.make_vec(env_id(env), size, motions=library, substeps=_SUBSTEPS, autoreset_mode="SameStep")
    simulator, actions = envs.episodes.simulator, _random_actions(_WARMUP_STEPS, size)
    bare, to_targets = Batch(simulator.model, size, simulator.batch.nthread), ActionMap(envs.config)
    envs.reset(seed=0)
    for action in actions:
        envs.step(action)
    steps, in_env, in_bare = 0, 0.0, 0.0
    while in_env < seconds:
        action = actions[steps % len(actions)]
        bare.state[:] = simulator.batch.state
        bare.ctrl = to_targets(action.clip(-1, 1), library.lookahead(envs.episodes.rows)(1))
        start = perf_counter()
        envs.step(action)
        middle = perf_counter()
        bare.step(nstep=_SUBSTEPS)
        steps, in_env, in_bare = steps + 1, in_env + middle - start, in_bare + perf_counter() - middle
    return steps * size / in_env, steps * size / in_bare


def _single_rate(name: str, library: Library, seconds: float) -> float:
    env, actions = gymnasium.make(env_id(name), motions=library), _random_actions(1000)
    env.reset(seed=0)
    env.step(actions[0])
    steps, start = 0, perf_counter()
    while (elapsed := perf_counter() - start) < seconds:
        _, _, terminated, truncated, _ = env.step(actions[steps % len(actions)])
        if terminated or truncated:
            env.reset()
        steps += 1
    return steps / elapsed
