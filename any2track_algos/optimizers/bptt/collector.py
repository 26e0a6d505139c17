"""The half of the learner that faces the simulator: it gathers experience and fits the world model to it."""

from typing import NamedTuple

import numpy as np
import torch

from any2track_algos.common.run_folder import Arrays
from any2track_algos.common.soap import Soap
from any2track_algos.common.tensors import load_arrays, to_arrays
from any2track_algos.common.training_envs import measures_of
from any2track_algos.optimizers.bptt.actor import ActorCritic
from any2track_algos.optimizers.bptt.replay import Replay, Starts
from any2track_algos.optimizers.bptt.schedule import Round
from any2track_algos.optimizers.bptt.settings import BpttSettings
from any2track_algos.optimizers.bptt.tensor_state import TensorState
from any2track_algos.optimizers.bptt.world_model import WorldModel, features
from any2track_envs.config import Config
from any2track_envs.core import Episodes, Outcome
from any2track_envs.motion.library import Library

FILL_STEPS = 96  # gathered before anything is fitted
_SAMPLE_SIZE = 4096
_TILT_CAP = 0.5  # a robot that lies the wrong way up is past help, and would crowd out the others
_TROUBLING_SAG, _TROUBLING_SPEED = 0.2, 2.0  # m and m/s off the reference


class Report(NamedTuple):
    model: Arrays
    starts: Starts
    measures: dict[str, float]


class Collector:
    def __init__(self, library: Library, config: Config, settings: BpttSettings, seed: int, threads: int) -> None:
        torch.set_num_threads(threads)
        torch.manual_seed(seed)
        self._settings, self._rng = settings, np.random.default_rng(seed)
        self._agent, self._model = ActorCritic(config, settings), WorldModel(settings.model_widths)
        self._optimizer = Soap(self._model.parameters(), momentum=0.9)
        self._replay = Replay(settings.buffer_size, settings.num_envs, settings.model_window)
        self._episodes = Episodes(library, config, settings.num_envs, threads)
        self._episodes.reset(self._episodes.everyone, self._rng)

    def begin(self) -> Report:
        """Start from nothing. The report's starts are a large sample, for standardising inputs."""
        measures = self._collect(FILL_STEPS)
        states, targets = map(torch.from_numpy, self._windows(_SAMPLE_SIZE))
        self._model.network.fit_inputs(features(TensorState(states[0]), targets[0]))
        return self._report(measures, _SAMPLE_SIZE, hard_share=0)

    def resume(self, actor: Arrays, saved: Arrays) -> Report:
        """Go on from `save`. Experience is not saved, so some is gathered first."""
        load_arrays(self._tensors(), saved)
        load_arrays(self._agent.actor.state_dict(), actor)
        self._episodes.sampler.restore(saved["failures"])
        return self._report(self._collect(4 * FILL_STEPS), self._settings.policy_batch, self._settings.hard_starts)

    def save(self) -> Arrays:
        return to_arrays(self._tensors()) | {"failures": self._episodes.sampler.failures}

    def run_round(self, actor: Arrays, plan: Round) -> Report:
        load_arrays(self._agent.actor.state_dict(), actor)
        measures = self._collect(plan.collect_steps)
        for _ in range(self._settings.model_updates):
            loss = self._model.loss(*map(torch.from_numpy, self._windows(plan.model_batch)))
            self._optimizer.minimise(loss, plan.model_rate)
        return self._report(measures | {"model_loss": loss.item()}, plan.policy_batch, self._settings.hard_starts)

    @torch.no_grad()
    def _collect(self, steps: int) -> dict[str, float]:
        episodes, everyone = self._episodes, self._episodes.everyone
        failures, link_error = 0.0, 0.0
        for _ in range(steps):
            before = Starts(episodes.states.copy(), episodes.last_action.copy(), episodes.rows.copy())
            actions = self._agent.act(torch.from_numpy(episodes.observe(everyone)))
            actions += self._settings.collect_noise * torch.rand(len(actions), 1) * torch.randn_like(actions)
            outcome = episodes.step(everyone, actions.numpy())
            ended = outcome.terminated | outcome.truncated
            self._replay.add(before, outcome.step.target, ended | episodes.simulator.pushes.pushed, _trouble(outcome))
            if ended.any():
                episodes.reset(np.flatnonzero(ended), self._rng)
            failures += float(outcome.terminated.mean())
            link_error += float(outcome.link_error.mean())
        return measures_of(failures / steps, link_error / steps)

    def _windows(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        states, targets = self._replay.windows(self._rng, count)
        if not targets.size:
            raise ValueError(
                f"episodes end within {len(targets)} steps, too soon to learn from; are the clips that short?"
            )
        return states, targets

    def _report(self, measures: dict[str, float], starts: int, hard_share: float) -> Report:
        return Report(to_arrays(self._model.state_dict()), self._replay.starts(self._rng, starts, hard_share), measures)

    def _tensors(self) -> dict[str, torch.Tensor]:
        optimizer = {f"model_optimizer.{key}": value for key, value in self._optimizer.state.items()}
        return self._model.state_dict(prefix="model.") | optimizer


def _trouble(outcome: Outcome) -> np.ndarray:
    """Near 0 while a robot keeps up with its reference, and 1 when it is about to fall."""
    robot, goal = outcome.step.robot, outcome.step.reference
    tilt, speed = (np.linalg.norm(gap, axis=1) for gap in (robot.gravity - goal.gravity, robot.lin_vel - goal.lin_vel))
    off = outcome.height_error / _TROUBLING_SAG + np.minimum(tilt, _TILT_CAP) + speed / _TROUBLING_SPEED
    return np.minimum(off, 1) ** 3
