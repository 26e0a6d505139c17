"""What imagined robots observe and remember, with the environment's sensor errors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from any2track_algos.common.device import constant
from any2track_algos.common.history import HISTORY_STEPS, NO_HISTORY, History
from any2track_algos.method import Method, Moments
from any2track_algos.optimizers.bptt.replay import Starts
from any2track_algos.optimizers.bptt.tensor_state import TensorReference, TensorState
from any2track_envs.config import Config
from any2track_envs.state import COLUMNS, SENSED_SIZE, STATE_SIZE, Array
from any2track_envs.task.actions import ActionMap
from any2track_envs.task.observations import OBSERVATIONS, PRIVILEGED_OBSERVATIONS, Observer, View
from any2track_envs.world.disturbances import NOISE_WIDTH

_NOISE_WIDTH = np.pad(NOISE_WIDTH, (0, STATE_SIZE - SENSED_SIZE)).astype(np.float32)


class Senses:
    """Of one batch of starts."""

    def __init__(self, config: Config, starts: Starts) -> None:
        self._config, self._to_targets = config, ActionMap(config)
        self._observe = Observer(config.observations, OBSERVATIONS)
        self._observe_privileged = Observer(config.privileged_observations, PRIVILEGED_OBSERVATIONS)
        self._dynamics, offset = starts.circumstances.dynamics, starts.circumstances.joint_offset
        self._bias = torch.zeros_like(starts.states)
        self._bias[:, COLUMNS["joint_pos"]] = offset
        self._noise = starts.circumstances.noise * constant(_NOISE_WIDTH, offset)

    def view(
        self, robot: TensorState, last_action: Tensor, references: list[TensorReference], drift: Callable[[], Tensor]
    ) -> View:
        target = self._to_targets(last_action, references[0])
        return View(robot, last_action, target, references.__getitem__, self._dynamics, drift)

    def observe(self, view: View) -> Tensor:
        if self._config.sensor_noise or self._config.joint_offset:
            errors = self._bias + self._noise * (2 * torch.rand_like(self._bias) - 1)
            view = View(TensorState(view.robot.vector + errors), view.last_action, view.last_target, view.reference)
        return self._observe(view)

    def observe_privileged(self, view: View) -> Tensor:
        return self._observe_privileged(view)


class Past(NamedTuple):
    """What lies behind a batch of starts: their histories, or, far smaller, what the stage's encoder makes of those."""

    frames: Array = None
    embedding: Array = None


class Recall:
    """A method's embeddings along an imagined window.

    One that the policy's loss does not train describes the episode, so it is held. Any other is made anew at each
    step, or the policy would learn to rely on a staleness that a real robot does not have. So is an oracle's, which
    may follow the robot's true state.
    """

    def __init__(self, method: Method, senses: Senses, past: Past, horizon: int) -> None:
        self._method, self._senses, self._step, frames = method, senses, 0, past.frames
        self._frames = None if frames is None else torch.nn.functional.pad(frames, (0, 0, 0, horizon))
        self.embedding = past.embedding
        self._oracle = method.stages()[method.stage].oracle
        self.losses: dict[str, Tensor] = {}  # the method's own, on the real starts

    def __call__(self, seen: Tensor, frame: Tensor, view: View) -> Tensor | None:
        method, step = self._method, self._step
        self._step += 1
        known = step > 0 or self.embedding is not None
        learns = self.embedding is not None and self.embedding.requires_grad
        if known and not (learns or self._oracle):
            return self.embedding
        history = NO_HISTORY
        with torch.set_grad_enabled(self._oracle):
            privileged = method.standardise_privileged(self._senses.observe_privileged(view))
        with torch.no_grad():
            if self._frames is not None:
                if step:
                    self._frames[:, HISTORY_STEPS - 1 + step] = method.standardise_frames(frame)
                whole = History.of(self._frames)
                history = whole._replace(rows=whole.rows[:, step : step + HISTORY_STEPS])
        self.embedding = method.embed_fairly(moments := Moments(seen, history, privileged))
        if not step:
            self.losses = method.losses(moments, self.embedding)
        return self.embedding
