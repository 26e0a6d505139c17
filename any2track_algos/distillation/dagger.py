"""DAgger (Ross et al., arXiv 1011.0686): the student acts, and its teachers say what it should have done."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from any2track_algos.common.budget import Budget
from any2track_algos.common.device import to_device, torch_device
from any2track_algos.common.experience import Experience
from any2track_algos.common.history import HISTORY_STEPS
from any2track_algos.common.method_policy import deployed_tensors
from any2track_algos.common.networks import start_from
from any2track_algos.common.rounds import Learner
from any2track_algos.common.run_folder import Arrays
from any2track_algos.common.soap import Soap
from any2track_algos.common.tensors import load_arrays, to_arrays
from any2track_algos.common.threads import thread_count, torch_threads
from any2track_algos.common.training_envs import TrainingEnvs, measures_of
from any2track_algos.distillation.classroom import Classroom
from any2track_algos.distillation.student import Student
from any2track_algos.distillation.teachers import Teacher
from any2track_algos.method import Moments
from any2track_algos.planning import load_tracker

_SAMPLE_STEPS = 32
_RAMP_ROUNDS = 50  # also the fewest that a run takes, however long its teachers took


class DaggerLearner(Learner):
    def __init__(
        self,
        student: Student,
        teachers: Sequence[Teacher],
        start: str | None,
        envs: TrainingEnvs,
        budget: Budget,
        rng: np.random.Generator,
        saved: Arrays | None,
    ) -> None:
        """A student that is like its teachers begins as a copy of the one in the run `start`."""
        self._student, self._budget, settings = student, budget, student.settings
        student.to(device := torch_device(settings.device))
        self._room = room = Classroom(teachers, envs, budget, rng)
        self._optimizer = Soap(student.parameters(), 0.9, getattr(settings, "soap", True), capped=True)
        layout = student.layout
        self._sizes = [layout.observations.size, layout.privileged.size, layout.actions.size]
        length = max(settings.distill_buffer // room.count, 1) + HISTORY_STEPS - 1
        self._experience = Experience(room.count, length, layout.frame, sum(self._sizes), device)
        self._blas = threadpool_limits(1, "blas")  # its idle threads spin, on the cores that the physics needs
        if saved and "rounds" in saved:
            load_arrays(self._tensors(), saved)
            self._rounds, self._began = int(saved["rounds"]), float(saved["began"])
        else:
            self._calibrate(start if student.is_like_teachers else None)
            if budget.spent == 1:
                spent = f"{budget.seconds / 60:.1f} minutes and {budget.steps:,} steps"
                warnings.warn(
                    f"the teachers used the whole budget, {spent}; resume with more than that to teach the student",
                    stacklevel=1,
                )
            self._rounds, self._began = 0, min(budget.spent, 1 - 1e-9)
        for _ in range(_SAMPLE_STEPS):
            self._step()

    @property
    def in_last_stage(self) -> bool:  # type: ignore[override]
        return self._rounds >= _RAMP_ROUNDS

    def update(self) -> dict[str, float]:
        student, settings, measures = self._student, self._student.settings, self._step()
        self._rounds += 1
        left = min((1 - self._budget.spent) / (1 - self._began), 1)
        rate = settings.distill_rate * min(self._rounds / _RAMP_ROUNDS, 1) * (0.02 + 0.98 * left)
        with torch_threads(thread_count()):
            for _ in range(settings.distill_updates):
                past = self._experience.sample(settings.distill_batch)
                seen, privileged, taught = past.privileged[:, 0].split(self._sizes, dim=1)
                loss = student.imitation_loss(self._act(Moments(seen, past.history, privileged)), taught)
                self._optimizer.minimise(loss, rate)
        return measures | {"imitation_loss": loss.item()}

    def policy(self) -> Arrays:
        return to_arrays(deployed_tensors(self._student))

    def save(self) -> Arrays:
        return to_arrays(self._tensors()) | {"rounds": np.array(self._rounds), "began": np.array(self._began)}

    def close(self) -> None:
        self._blas.restore_original_limits()

    def _calibrate(self, start: str | None) -> None:
        """Standardise inputs by what the teachers meet."""
        student, sample = self._student, []
        for _ in range(_SAMPLE_STEPS):
            *inputs, taught = self._room.look()
            self._room.step(taught)
            sample.append(inputs)
        observations, privileged = to_device([np.vstack(part) for part in zip(*sample, strict=True)], student.device)
        student.fit_inputs(observations, privileged)
        if start:
            start_from(student.tracker, load_tracker(start), student.layout.split(observations)[0])
        self._room.starting[:] = True

    @torch.no_grad()
    def _step(self) -> dict[str, float]:
        student, room, experience = self._student, self._room, self._experience
        observations, privileged, taught = to_device(room.look(), student.device)
        (seen, frames), privileged = student.layout.split(observations), student.standardise_privileged(privileged)
        with torch_threads(1):
            moment = torch.cat([seen, privileged, taught], dim=1)
            experience.add(student.standardise_frames(frames), moment, room.starting)
            robots = torch.arange(room.count, device=student.device)
            history = experience.history(robots, torch.full_like(robots, experience.steps - 1))
            outcome = room.step(self._act(Moments(seen, history, privileged)).numpy(force=True))
        return measures_of(outcome.terminated.mean(), outcome.link_error.mean())

    def _act(self, moments: Moments) -> Tensor:
        return self._student(moments.observations, self._student.embed_fairly(moments)).tanh()

    def _tensors(self) -> dict[str, Tensor]:
        return self._student.state_dict(prefix="student.") | self._optimizer.named_state("optimizer")
