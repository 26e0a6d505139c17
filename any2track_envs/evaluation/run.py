"""Scoring a policy."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from any2track_envs.config import Config, Task
from any2track_envs.core import Episodes
from any2track_envs.evaluation.metrics import ERRORS, ErrorMeter
from any2track_envs.evaluation.results import Evaluation, TrialResult
from any2track_envs.evaluation.trials import TRIAL_SECONDS, Trials, draw_trials
from any2track_envs.motion.library import Library
from any2track_envs.motion.loading import MotionSource, load_motions
from any2track_envs.player import Player, check_policy
from any2track_envs.presets import preset
from any2track_envs.state import Reference, State
from any2track_envs.validation import check_count

PROTOCOL: dict[str, Any] = {
    "substeps": 10,
    "episode_seconds": TRIAL_SECONDS,
    "max_link_error": 0.2,
    "max_height_error": 0.2,
}
MAX_TRIALS = 1_000_000


def evaluate(
    policy: Any,
    motions: MotionSource = None,
    env: str = "Tracking",
    *,
    trials: int = 500,
    seed: int = 0,
    fps: float | None = None,
    task: Task | None = None,
    batch_size: int = 512,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
    **settings: Any,
) -> Evaluation:
    """Score `policy` on fixed trials of `motions`, under the disturbances of `env` changed by `settings`.

    The policy is a callable from observations (N, size) to actions (N, 29), or has Stable-Baselines3's `predict`.
    It gets the observations and action map of `task`, or of its own `task`. If its `oracle` is true, it gets the
    privileged observations too. `progress` is told the share of the work that is done.
    """
    check_policy(policy)
    check_count("trials", trials, most=MAX_TRIALS)
    check_count("batch_size", batch_size)
    check_count("seed", seed, least=0)
    config = trial_config(env, seed, task or getattr(policy, "task", Task()), settings)
    library = Library(load_motions(motions, fps))
    drawn, results = draw_trials(library, trials, seed), []
    for first in range(0, trials, batch_size):
        wave = Trials(*(column[first : first + batch_size] for column in drawn))
        run = TrialRun(policy, Episodes(library, config, len(wave.clips), threads), wave)
        with threadpool_limits(1, "blas"):  # idle BLAS threads spin, on the cores that the physics needs
            for done in run.steps():
                if progress:
                    progress((first + done * len(wave.clips)) / trials)
        results += run.results()
    protocol = {"env": env, "seed": seed, "clips": len(library.names), "oracle": bool(getattr(policy, "oracle", False))}
    return Evaluation(results, protocol | {"config": config.model_dump(mode="json")})


def trial_config(env: str, seed: int, task: Task, settings: Mapping[str, Any]) -> Config:
    if fixed := [name for name in PROTOCOL if name in settings]:
        raise ValueError(f"{fixed[0]} is fixed at {PROTOCOL[fixed[0]]} by the evaluation protocol")
    # Training's map is number 0 by default, so evaluation meets other ground.
    config = Config(**preset(env), **PROTOCOL, terrain_seed=seed + 1).with_task(task).replace(**settings)
    if "terrain_shape" in settings and "terrain_height" not in settings and not config.terrain_height:
        warnings.warn(f"the ground of {env} is flat, whatever its terrain_shape; give a terrain_height", stacklevel=1)
    return config


class TrialRun:
    """A batch of trials, side by side. One that has ended keeps its row, so a policy's memory stays in step."""

    def __init__(self, policy: Any, episodes: Episodes, trials: Trials) -> None:
        self._act, self._episodes, self._trials = Player(policy), episodes, trials
        self._meter = ErrorMeter(len(trials.clips))
        self._failed = np.zeros(len(trials.clips), bool)

    def steps(self) -> Iterator[float]:
        """Run to the end, yielding the share that is done after each step."""
        episodes, library = self._episodes, self._episodes.library
        live = episodes.everyone
        episodes.start(live, library.first_row[self._trials.clips] + self._trials.frames, self._trials.seeds)
        total = episodes.steps_left(live).sum()
        while len(live):
            actions = self._act(episodes.observations(episodes.everyone, self._act.oracle))[live]
            broken = np.isnan(actions).any(axis=1)
            if broken.any():
                warnings.warn("the policy put out a NaN, which fails that trial", stacklevel=1)
            outcome = episodes.step(live, np.where(broken[:, None], 0, actions))
            failed = broken | outcome.terminated
            self._failed[live] = failed
            good, rows = live[~failed], episodes.rows[live[~failed]]
            self._meter.add(good, State(episodes.states[good]), Reference(library.table[rows]), episodes.drift(good))
            live = live[~(failed | outcome.truncated)]
            yield 1 - episodes.steps_left(live).sum() / total

    def results(self) -> list[TrialResult]:
        library, meter = self._episodes.library, self._meter
        return [
            TrialResult(
                clip=library.names[clip],
                category=library.categories[clip],
                frame=int(self._trials.frames[i]),
                success=not self._failed[i],
                steps=int(meter.counts["mpjpe"][i]),
                error_sums={name: float(meter.sums[name][i]) for name in ERRORS},
                error_counts={name: int(meter.counts[name][i]) for name in ERRORS},
            )
            for i, clip in enumerate(self._trials.clips)
        ]
