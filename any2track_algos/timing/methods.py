"""Timing the methods end to end, rollouts and updates together."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from time import monotonic
from typing import Any

from any2track_algos.common.budget import Budget, Limit
from any2track_algos.common.rounds import InRounds
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.common.worker import Worker
from any2track_algos.planning import plan_run
from any2track_algos.plugins import find_algorithm
from any2track_algos.timing.figures import Figure, peak_gigabytes, peer_rate
from any2track_envs.motion.library import Library
from any2track_envs.motion.loading import MotionSource

WITH_HISTORY = "rma", "dwl", "dual-history", "any2track", "any2track-no-adapter", "any2track-no-world-model"
_NO_WARM_UP = {"critic_rounds": 0, "warmup_rounds": 1, "growth_rounds": 1}
_SETTLING_ROUNDS = 5  # for compiling, recording CUDA graphs, and the first bases of SOAP
UNILAB_SIZES: dict[str, Any] = {"policy_widths": (512, 256, 128), "critic_widths": (512, 256, 128), "substeps": 3}
UNILAB_SIZES |= {"num_envs": 1024, "rollout_steps": 24, "epochs": 5, "minibatches": 4}


def time_methods(
    others: Sequence[str],
    motions: MotionSource,
    arguments: dict[str, Any],
    seconds: float,
    peer: str | None,
) -> Iterator[Figure]:
    """`ppo`, then each of `others` beside it. Each runs in a fresh process, since peak memory never falls."""
    rates, at_once = {}, {name: _skipping_warm_up(name, arguments) for name in ("ppo", *others)}
    for name, settings in at_once.items():
        with closing(Worker(_Timer)) as timer:
            rates[name], memory, manner = timer.call("measure", name, motions, settings, seconds)
        yield Figure(f"{name}, {manner}", rates[name], "steps/s")
        yield Figure(f"{name}, peak memory", memory, "GB")
        if name != "ppo":
            yield Figure(f"{name} over ppo", 100 * rates[name] / rates["ppo"], "%")
        elif peer:
            yield Figure("peer", rate := peer_rate(peer), "steps/s")
            yield Figure("ppo over peer", rates[name] / rate, "x")


def _skipping_warm_up(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    found = find_algorithm(name, arguments.get("optimizer"))
    at_once = {key: value for key, value in _NO_WARM_UP.items() if key in found.Settings.model_fields}
    if not (issubclass(found, InRounds) and found.data_parallel and at_once):
        raise ValueError(f"{name} does not learn by a shared optimizer alone, so it cannot be timed beside ppo")
    return arguments | at_once


class _Timer:
    def measure(
        self, name: str, motions: MotionSource, arguments: dict[str, Any], seconds: float
    ) -> tuple[float, float, str]:
        """Steps per second in the last stage, which is the one with history; peak gigabytes; and how it learned."""
        found: Any = find_algorithm(name, arguments.get("optimizer"))
        plan, clips = plan_run(name, motions, arguments, stored=None)
        algorithm = found(found.Settings(**plan.settings))
        budget = Budget(Limit(steps=1), monotonic())  # spent at once, so each round begins the next stage
        envs = TrainingEnvs(Library(clips), plan.config, algorithm.settings.num_envs, found.privileged, budget)
        with closing(algorithm.start(envs, budget, seed=0, saved=None)) as learner:
            learner.update()
            while not learner.in_last_stage:
                learner.update()
            for _ in range(_SETTLING_ROUNDS):
                learner.update()
            steps, start = budget.steps, budget.seconds
            while budget.steps == steps or budget.seconds - start < seconds:
                learner.update()
            rate = (budget.steps - steps) / (budget.seconds - start)
        manner = f"under {algorithm.settings.optimizer} on {algorithm.settings.device}"
        return rate, peak_gigabytes(), manner  # a second process counts only once it has ended
