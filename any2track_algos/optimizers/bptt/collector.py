"""The half of the learner that faces the simulator: it gathers experience and fits the world model to it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from any2track_algos.common import team
from any2track_algos.common.at_rest import weights_at_rest
from any2track_algos.common.course import Course, parameters_of
from any2track_algos.common.device import CPU, rough_products, to_device, torch_device
from any2track_algos.common.experience import Experience
from any2track_algos.common.graphs import Graphed
from any2track_algos.common.history import NO_HISTORY, History
from any2track_algos.common.run_folder import Arrays
from any2track_algos.common.shared_run import pool_failures
from any2track_algos.common.soap import Soap
from any2track_algos.common.tensors import Portable, load_arrays, portable, to_arrays
from any2track_algos.common.training_envs import measures_of
from any2track_algos.method import Method, Moments
from any2track_algos.optimizers.bptt.circumstances import Circumstances, Ground, Journey
from any2track_algos.optimizers.bptt.inheritance import Inheritance
from any2track_algos.optimizers.bptt.replay import MEMORY_LAG, RECENT_STEPS, Places, Replay, Starts, Stretches
from any2track_algos.optimizers.bptt.schedule import Round
from any2track_algos.optimizers.bptt.senses import Past
from any2track_algos.optimizers.bptt.world_model import ExtraInputs, WorldModel, open_loop_loss
from any2track_algos.optimizers.choice import settings_class
from any2track_envs.config import Config
from any2track_envs.core import Episodes, Outcome
from any2track_envs.motion.library import Library

FILL_STEPS = 96  # gathered before anything is fitted
_REFILL_STEPS = 4 * FILL_STEPS  # on resuming, since experience is not saved
_SAMPLE_SIZE = 4096
_WINDOWS_PER_HISTORY = 4  # encoding a history costs more than predicting a window
_TILT_CAP = 0.5  # a robot that lies the wrong way up is past help, and would crowd out the others
_TROUBLING_SAG, _TROUBLING_SPEED = 0.2, 2.0  # m and m/s off the reference


class Report(NamedTuple):
    model: Portable
    replayed: Portable  # the method's weights that are trained here
    starts: Starts
    past: Past
    measures: dict[str, Any]


class Collector:
    def __init__(
        self,
        method: type[Method],
        values: dict[str, Any],
        library: Library,
        config: Config,
        seed: int,
        threads: int,
        physics_threads: int,
    ) -> None:
        """The settings come as their `values`: their class is made on the spot, so it cannot cross processes."""
        torch.manual_seed(seed)
        self._settings: Any = settings_class(method, "bptt")(**values)
        self._library, self._config, self._threads, self._rng = library, config, threads, np.random.default_rng(seed)
        self._physics_threads = physics_threads
        self._device = device = torch_device(self._settings.device)
        self._method = method.for_task(config, self._settings).to(device)
        self._course = Course(self._method, soap=True, has_world_model=True)
        self._model = WorldModel(self._settings.model_widths, ExtraInputs.of(config, self._method)).to(device)
        self._optimizer = Soap(self._model.parameters(), momentum=0.9)
        self._experience: Experience | None = None
        # A reference stops dead at its clip's end, where a real episode is over; imagination must not run into that.
        self._roomy = library.frames_left(np.arange(len(library.table))) >= self._settings.horizon
        self._open(config)

    def begin(self) -> Report:
        """Start from nothing, under all disturbances. The report's starts are a large sample, for standardising."""
        measures = self._collect(FILL_STEPS)
        begin, _, states, targets = self._windows(_SAMPLE_SIZE)
        self._model.fit_inputs(*to_device((states[0], targets[0], self._replay.at(begin).circumstances), CPU))
        if self._settings.init and (inheritance := Inheritance(self._settings)).exists:
            inheritance.give_model(self._model)
        team.copy_leader(self._model.state_dict().values())
        return self._report(measures, _SAMPLE_SIZE, hard_share=0)

    def enter(self, weights: Arrays, saved: Arrays | None) -> tuple[Report, int]:
        """Begin the stage that the method's `weights` are in, or go on from `save`. Also returns the steps taken."""
        method, course, settings = self._method, self._course, self._settings
        load_arrays(method.state_dict(), weights)
        course.enter(method.stage)
        method.requires_grad_()  # nothing here takes the policy's gradient
        config = self._config if course.stage.disturbed else self._config.undisturbed()
        remembers = (method.has_history and course.stage.history) or course.stage.replay
        before, self._experience = self._episodes, None
        if course.stage.disturbed and before.config != config:
            self._model.forget_extras(before.simulator.dynamics.drawn[0])
        if remembers or config != before.config:
            self._open(config)
            self._episodes.sampler.restore(before.sampler.failures)
        if remembers:
            self._experience = course.new_experience(self._replay.length if course.stage.encoder else RECENT_STEPS)
        terrain = self._episodes.simulator.terrain
        self._ground = Ground(terrain, self._device) if terrain else None
        self._gradients = Graphed(self._differentiate, self._device)
        if saved:
            load_arrays(self._tensors(), saved)
        if saved and "failures" in saved:  # a branch on other clips has none
            self._episodes.sampler.restore(saved["failures"])
        steps = 0 if self._filled else _REFILL_STEPS if saved else FILL_STEPS
        measures = self._collect(steps) if steps else {}
        return self._report(measures, settings.policy_batch, settings.hard_starts), steps * settings.num_envs

    def save(self) -> Arrays:
        return to_arrays(self._tensors()) | {"failures": self._episodes.sampler.failures}

    def run_round(self, weights: Portable, plan: Round) -> Report:
        stage = self._course.stage
        load_arrays(self._course.weights_of(stage.policy), weights)
        measures = self._collect(plan.collect_steps)
        pool_failures(self._episodes.sampler)
        for _ in range(self._settings.model_updates if stage.policy else 0):
            measures["model_loss"] = self._fit_model(plan)
        if self._experience and not stage.encoder:
            measures |= self._course.learn_from_replay(self._experience, plan.decay)
        return self._report(measures, plan.policy_batch, self._settings.hard_starts)

    def _open(self, config: Config) -> None:
        settings, self._filled = self._settings, False
        self._replay = Replay(settings.buffer_size, settings.num_envs, settings.model_window)
        self._episodes = Episodes(self._library, config, settings.num_envs, self._physics_threads)
        torch.set_num_threads(self._threads)  # only now: Numba, which makes the terrain, resets OpenMP's count
        self._episodes.reset(self._episodes.everyone, self._rng)
        self._starting = np.ones(settings.num_envs, bool)

    def _fit_model(self, plan: Round) -> Tensor:
        """Where the stage has an encoder, the model reads its embedding, and this loss alone trains it."""
        encoder = self._course.stage.encoder
        windows = self._windows(plan.model_batch, _WINDOWS_PER_HISTORY if encoder else 1, self._settings.hard_windows)
        own, encoders, loss = self._gradients(windows, self._replay.at(windows.begin).circumstances)
        self._optimizer.step(own, plan.model_rate)
        if encoder:
            self._course.replay_optimizer.step(encoders, plan.decay * self._settings.replay_rate)
        return loss

    @rough_products()
    @weights_at_rest()
    def _differentiate(
        self, windows: Stretches, circumstances: Circumstances
    ) -> tuple[Sequence[Tensor], Sequence[Tensor], Tensor]:
        encoder = self._course.stage.encoder
        embedding = encoder(self._history(windows.remembered)) if encoder else None
        journey = Journey(self._model, circumstances, self._ground, embedding)
        loss = open_loop_loss(journey, windows.states, windows.targets)
        whole_loss = loss if embedding is None else loss + self._model.embedding_loss(embedding, circumstances.delay)
        own, replayed = list(self._model.parameters()), parameters_of(self._course.stage.replay if encoder else [])
        gradients = torch.autograd.grad(whole_loss, own + replayed, materialize_grads=True)
        return gradients[: len(own)], gradients[len(own) :], loss.detach()

    @torch.no_grad()
    def _collect(self, steps: int) -> dict[str, Any]:
        episodes, everyone = self._episodes, self._episodes.everyone
        failures, link_error, self._filled = 0.0, 0.0, True
        for _ in range(steps):
            now = episodes.states.copy(), episodes.last_action.copy(), episodes.rows.copy()
            before, actions = Starts(*now, Circumstances.of(episodes)), self._act().cpu()
            actions += self._settings.collect_noise * torch.rand(len(actions), 1) * torch.randn_like(actions)
            outcome = episodes.step(everyone, actions.numpy())
            self._starting = ended = outcome.terminated | outcome.truncated
            self._replay.add(before, outcome.step.target, ended | episodes.simulator.pushes.pushed, _trouble(outcome))
            if ended.any():
                episodes.reset(np.flatnonzero(ended), self._rng)
            failures += float(outcome.terminated.mean())
            link_error += float(outcome.link_error.mean())
        return measures_of(failures / steps, link_error / steps)

    def _act(self) -> Tensor:
        episodes, method, everyone = self._episodes, self._method, self._episodes.everyone
        seen, frames = method.layout.split(to_device(episodes.observe(everyone), self._device))
        if method.has_history and self._course.stage.history and not self._experience:
            return method.tracker(seen).tanh()  # the first sample, from which frames get standardised
        history, privileged = NO_HISTORY, None
        if self._experience or self._course.stage.oracle:
            privileged = method.standardise_privileged(to_device(episodes.observe_privileged(everyone), self._device))
        if self._experience and privileged is not None:
            self._experience.add(method.standardise_frames(frames), privileged, self._starting)
            history = self._history(Places(everyone, np.full_like(everyone, self._experience.steps - 1)))
        return method(seen, method.embed_fairly(Moments(seen, history, privileged))).tanh()

    def _history(self, places: Places) -> History:
        return self._experience.history(*to_device(places, self._device)) if self._experience else NO_HISTORY

    def _windows(self, count: int, group: int = 1, hard_share: float = 0) -> Stretches:
        windows = self._replay.windows(self._rng, count, group, hard_share)
        if not windows.targets.size:
            steps = len(windows.targets)
            raise ValueError(f"episodes end within {steps} steps, too soon to learn from; are the clips that short?")
        return windows

    @torch.no_grad()
    def _report(self, measures: dict[str, float], starts: int, hard_share: float) -> Report:
        places, stage = self._replay.starts(self._rng, starts, hard_share, self._roomy), self._course.stage
        past = Past()
        if self._experience:
            remembered = self._replay.earlier(self._rng, places, MEMORY_LAG)
            history, truth = (
                self._history(remembered),
                self._experience.privileged(*to_device(remembered, self._device)),
            )
            past = Past(embedding=stage.encoder(history)) if stage.encoder else Past(history.frames(), truth)
        weights = self._model.state_dict(), self._course.weights_of(stage.replay)
        return portable(Report(*weights, self._replay.at(places), past, measures))

    def _tensors(self) -> dict[str, Tensor]:
        tensors = self._model.state_dict(prefix="model.")
        for name, optimizer in ("model", self._optimizer), ("replay", self._course.replay_optimizer):
            tensors |= optimizer.named_state(f"{name}_optimizer")
        return tensors


def _trouble(outcome: Outcome) -> np.ndarray:
    """Near 0 while a robot keeps up with its reference, and 1 when it is about to fall."""
    robot, goal = outcome.step.robot, outcome.step.reference
    tilt, speed = (np.linalg.norm(gap, axis=1) for gap in (robot.gravity - goal.gravity, robot.lin_vel - goal.lin_vel))
    off = outcome.height_error / _TROUBLING_SAG + np.minimum(tilt, _TILT_CAP) + speed / _TROUBLING_SPEED
    return np.minimum(off, 1) ** 3
