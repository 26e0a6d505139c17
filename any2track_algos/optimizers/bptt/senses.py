"""What imagined robots observe and remember, with the environment's sensor errors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from any2track_algos.common.device import constant
from any2track_algos.common.history import NO_HISTORY, History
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
    """A moment shortly before each of a batch of starts: its history, or what the stage's encoder makes of that."""

    frames: Array = None
    privileged: Array = None  # standardised
    embedding: Array = None


class Recall:
    """A method's embeddings along an imagined window.

    One of the history is held. Were imagined frames added, they would tell the policy how near the window's end is, and
    it would learn to use that. One of the present alone, or an oracle's, is made anew at each step.
    """

    def __init__(self, method: Method, senses: Senses, past: Past) -> None:
        self._method, self._senses, self._past = method, senses, past
        self._history = NO_HISTORY if past.frames is None else History.of(past.frames)
        self._oracle = method.stages()[method.stage].oracle
        self._embedding, self._held, self._first = past.embedding, past.embedding is not None, True
        self.losses: dict[str, Tensor] = {}  # the method's own, on real moments

    def __call__(self, seen: Tensor, view: View) -> Tensor | None:
        if self._held and not self._oracle:
            return self._embedding
        method = self._method
        privileged = method.standardise_privileged(self._senses.observe_privileged(view))
        privileged = privileged if self._oracle else privileged.detach()  # no_grad would spoil the cached pose
        self._embedding = method.embed_fairly(Moments(seen, self._history, privileged))
        if self._first:
            remembered = privileged if self._past.privileged is None else self._past.privileged
            self.losses = method.losses(Moments(seen, self._history, remembered), self._embedding)
        self._first, self._held = False, self._embedding is None or self._past.frames is not None
        return self._embedding
