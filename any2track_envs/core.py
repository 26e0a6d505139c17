"""The one implementation of the task: a batch of episodes with a masked reset and a masked step.

The Gymnasium classes, evaluation and the learners are all faces of this.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from any2track_envs.config import Config
from any2track_envs.motion.library import Library
from any2track_envs.motion.sampling import StartSampler
from any2track_envs.registry import Registry
from any2track_envs.robot import CONTROL_HZ, NUM_JOINTS
from any2track_envs.state import COLUMNS, SENSED_SIZE, STATE_SIZE, Reference, Sensed, State
from any2track_envs.task.actions import ActionMap, clip_actions
from any2track_envs.task.errors import tracking_errors
from any2track_envs.task.observations import OBSERVATIONS, PRIVILEGED_OBSERVATIONS, Observer, View
from any2track_envs.task.rewards import REWARDS, Step
from any2track_envs.world.custom import DISTURBANCES
from any2track_envs.world.simulator import Simulator

_MAX_PLAUSIBLE = 1e3  # a state with a larger value has diverged, whatever MuJoCo says


REGISTRIES: dict[str, Registry] = {
    "observations": OBSERVATIONS,
    "privileged_observations": PRIVILEGED_OBSERVATIONS,
    "rewards": REWARDS,
    "disturbances": DISTURBANCES,
}


def check_terms(config: Config) -> None:
    """Refuse a name that no term has, or whose plug-in is broken, without building anything."""
    for setting, registry in REGISTRIES.items():
        for name in getattr(config, setting):
            registry[name]


def registering_modules() -> list[str]:
    """What another process must import to know the terms that users registered in this one."""
    return sorted({term.__module__ for registry in REGISTRIES.values() for term in registry.registered.values()})


class Outcome(NamedTuple):
    """The result of a step, with a row for each episode that took it."""

    step: Step
    link_error: np.ndarray
    height_error: np.ndarray
    diverged: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Episodes:
    """Methods take `ids`, the sorted indices of the episodes to work on; `everyone` is all of them."""

    def __init__(self, library: Library, config: Config, count: int, threads: int | None = None) -> None:
        self.library, self.config = library, config
        self._observe = Observer(config.observations, OBSERVATIONS)
        self._observe_privileged = Observer(config.privileged_observations, PRIVILEGED_OBSERVATIONS)
        self._to_targets = ActionMap(config)
        self.simulator = Simulator(config, count, threads)
        self.sampler = StartSampler(library, config.uniform_starts)
        self.everyone = np.arange(count)
        self.rows = np.zeros(count, np.int64)  # the library's row of each episode's present frame
        self.states = np.zeros((count, STATE_SIZE), np.float32)
        self.last_action = np.zeros((count, NUM_JOINTS), np.float32)
        self.last_target = np.zeros((count, NUM_JOINTS), np.float32)
        self._readings = np.zeros((count, SENSED_SIZE), np.float32)
        self._final_rows = np.zeros(count, np.int64)

    def reset(self, ids: np.ndarray, rng: np.random.Generator, rows: np.ndarray | None = None) -> None:
        """Start episodes at `rows` of the library, or where the sampler chooses."""
        rows = self.sampler.draw(rng, len(ids)) if rows is None else rows
        self.start(ids, rows, seeds=rng.integers(2**63, size=len(ids)))

    def start(self, ids: np.ndarray, rows: np.ndarray, seeds: np.ndarray) -> None:
        """Start episodes whose every disturbance follows from their `seeds`."""
        self.simulator.reset(ids, *self.library.simulator_state(rows), seeds)
        self.rows[ids] = rows
        longest = round(self.config.episode_seconds * CONTROL_HZ)
        self._final_rows[ids] = rows + np.minimum(self.library.frames_left(rows), longest)
        self.last_action[ids], self.last_target[ids] = self._to_targets.at_start(Reference(self.library.table[rows]))
        self._keep(ids, self.simulator.states(ids))

    def step(self, ids: np.ndarray, actions: np.ndarray) -> Outcome:
        """Apply float32 actions (len(ids), 29). An episode that ends stays as it is until it is reset."""
        simulator = self.simulator
        rows = self.rows[ids]
        goal, rows = self.library.lookahead(rows)(1), self.library.ahead(rows, 1)
        actions = clip_actions(actions)
        targets = self._to_targets(actions, goal)
        diverged = simulator.step(ids, targets)
        before, states = self.states.take(ids, axis=0), simulator.states(ids)
        torque = simulator.torque.take(ids, axis=0).astype(np.float32)
        plausible = abs(states) < _MAX_PLAUSIBLE
        # On small batches, counting is several times faster than any() and all().
        if np.count_nonzero(diverged) or np.count_nonzero(plausible) < plausible.size:
            diverged |= ~plausible.all(axis=1)
            states[diverged], torque[diverged] = before[diverged], 0

        robot = State(states)
        link_error, height_error = tracking_errors(robot, goal)
        terminated = (
            diverged | (link_error > self.config.max_link_error) | (height_error > self.config.max_height_error)
        )
        if np.count_nonzero(terminated):
            self.sampler.record_failures(rows[terminated])
        step = Step(
            robot=robot,
            reference=goal,
            action=actions,
            last_action=self.last_action.take(ids, axis=0),
            target=targets,
            last_target=self.last_target.take(ids, axis=0),
            last_joint_vel=before[:, COLUMNS["joint_vel"]],
            torque=torque,
            self_collisions=simulator.self_collisions.take(ids, axis=0).astype(np.float32),
            terminated=terminated[:, None].astype(np.float32),
            drift=partial(self.drift, ids),
        )
        self.rows[ids], self.last_action[ids], self.last_target[ids] = rows, actions, targets
        self._keep(ids, states)
        return Outcome(step, link_error, height_error, diverged, terminated, rows >= self._final_rows[ids])

    def observe(self, ids: np.ndarray) -> np.ndarray:
        """The policy's observations, from the sensors' readings."""
        robot, reference = Sensed(self._readings.take(ids, axis=0)), self.library.lookahead(self.rows[ids])
        return self._observe(View(robot, *self._last_commands(ids), reference))

    def observe_privileged(self, ids: np.ndarray) -> np.ndarray:
        robot, reference = State(self.states[ids]), self.library.lookahead(self.rows[ids])
        dynamics, drift = self.simulator.dynamics.drawn[ids], partial(self.drift, ids)
        return self._observe_privileged(View(robot, *self._last_commands(ids), reference, dynamics, drift))

    def observations(self, ids: np.ndarray, privileged: bool) -> np.ndarray | dict[str, np.ndarray]:
        """What an agent is handed: the policy's observations, alone or in a dict beside the privileged ones."""
        if privileged:
            return {"policy": self.observe(ids), "privileged": self.observe_privileged(ids)}
        return self.observe(ids)

    def drift(self, ids: np.ndarray) -> np.ndarray:
        """Where each root is, less where its reference's is: (len(ids), 2), along the world's x and y."""
        travelled = self.simulator.qpos[ids, :2] - self.simulator.origin[ids]
        return (travelled - self.library.root[self.rows[ids], :2]).astype(np.float32)

    def steps_left(self, ids: np.ndarray) -> np.ndarray:
        return self._final_rows[ids] - self.rows[ids]

    def _last_commands(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.last_action.take(ids, axis=0), self.last_target.take(ids, axis=0)

    def _keep(self, ids: np.ndarray, states: np.ndarray) -> None:
        self.states[ids] = states
        self._readings[ids] = self.simulator.sensors.read(ids, states)
