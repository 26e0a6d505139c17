"""Gymnasium's `Env` and `VectorEnv`, as two faces of one batch of episodes."""

import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from any2track_envs.config import Config, Task
from any2track_envs.core import Episodes, Outcome
from any2track_envs.motion.library import Library, find_clip
from any2track_envs.motion.loading import MotionSource, load_motions
from any2track_envs.robot import NUM_JOINTS
from any2track_envs.state import Reference, State
from any2track_envs.task.actions import as_actions
from any2track_envs.task.errors import tracking_errors
from any2track_envs.task.rewards import Scorer
from any2track_envs.validation import check_count, check_names
from any2track_envs.view.rendering import METADATA, Rendering

MAX_ENVS = 262_144
_OBSERVATION_BOUND = 1e4  # beyond any state that has not been ended as diverged

Info = dict[str, Any]


class _Batch:
    """What both faces share: construction, spaces, reset options, rewards and infos."""

    def __init__(
        self,
        count: int,
        motions: "MotionSource | Library" = None,
        *,
        fps: float | None = None,
        task: Task | None = None,
        privileged: bool = False,
        threads: int | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        check_count("num_envs", count, most=MAX_ENVS)
        self.config = (Config() if task is None else Config().with_task(task)).replace(**settings)
        self._score, self._privileged, self.started = Scorer(self.config.rewards), privileged, False
        library = motions if isinstance(motions, Library) else Library(load_motions(motions, fps))
        self.episodes = Episodes(library, self.config, count, threads)
        self._rendering = None if render_mode is None else Rendering(render_mode, self.episodes)
        self.render_mode = render_mode
        self.action_space = spaces.Box(-1, 1, (NUM_JOINTS,), np.float32)
        sample = self.observe(self.episodes.everyone[:1])
        self.observation_space = spaces.Dict({k: _box(v) for k, v in sample.items()}) if privileged else _box(sample)

    def observe(self, ids: np.ndarray) -> Any:
        return self.episodes.observations(ids, self._privileged)

    def reset(self, ids: np.ndarray, rng: np.random.Generator, options: Mapping[str, Any] | None = None) -> Info:
        episodes = self.episodes
        episodes.reset(ids, rng, self._start_rows(len(ids), rng, options) if options else None)
        self.started = True
        errors = tracking_errors(State(episodes.states[ids]), Reference(episodes.library.table[episodes.rows[ids]]))
        return self._info(ids, *errors)

    def step(self, ids: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, Outcome, Info]:
        if not self.started:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if np.count_nonzero(np.isnan(actions)):
            raise ValueError(f"the action for environment {ids[np.isnan(actions).any(axis=1)][0]} holds a NaN")
        outcome = self.episodes.step(ids, actions)
        if np.count_nonzero(outcome.diverged):
            warnings.warn("a simulation diverged, so its episode was terminated; see info['diverged']", stacklevel=3)
        terms = self._score(outcome.step)
        info = self._info(ids, outcome.link_error, outcome.height_error)
        info["diverged"], info["reward_terms"] = outcome.diverged, terms
        return terms.sum(axis=1, dtype=np.float64), outcome, info

    def render(self) -> tuple[np.ndarray, ...] | None:
        if not self._rendering:
            warnings.warn("render() draws nothing, since the environment was made with no render_mode", stacklevel=3)
            return None
        if not self.started:
            raise gymnasium.error.ResetNeeded("call reset() before render()")
        return self._rendering.render()

    def show(self) -> None:
        """A human's view is drawn unasked, after each reset and step."""
        if self.render_mode == "human":
            self.render()

    def close(self) -> None:
        if self._rendering:
            self._rendering.close()

    @property
    def reward_names(self) -> tuple[str, ...]:
        return self._score.names

    def _info(self, ids: np.ndarray, link_error: np.ndarray, height_error: np.ndarray) -> Info:
        library, rows = self.episodes.library, self.episodes.rows[ids]
        clips = library.clip_of_row[rows]
        place = {"clip": library.names[clips], "frame": rows - library.first_row[clips]}
        return {**place, "link_error": link_error, "height_error": height_error}

    def _start_rows(self, count: int, rng: np.random.Generator, options: Mapping[str, Any]) -> np.ndarray:
        check_names("reset option", options, ("clip", "frame"))
        library = self.episodes.library
        if "clip" not in options and len(library.names) > 1:
            raise ValueError("the reset option 'frame' needs a 'clip' as well")
        clip = find_clip(library.names, options.get("clip", 0))
        last_start = int(library.lengths[clip]) - 2
        if "frame" not in options:
            return library.first_row[clip] + rng.integers(last_start + 1, size=count)
        check_count(f"the start frame of {library.names[clip]!r}", options["frame"], least=0, most=last_start)
        return np.full(count, library.first_row[clip] + options["frame"])


def _box(sample: np.ndarray) -> spaces.Box:
    return spaces.Box(-_OBSERVATION_BOUND, _OBSERVATION_BOUND, sample.shape[1:], np.float32)


def _row(observations: Any, i: int) -> Any:
    return {k: v[i] for k, v in observations.items()} if isinstance(observations, dict) else observations[i]


class TrackingEnv(gymnasium.Env):
    """One robot. Takes `motions`, `fps`, `task`, `privileged`, `render_mode` and any field of `Config`."""

    metadata = METADATA

    def __init__(self, **arguments: Any) -> None:
        self._batch = _Batch(1, **arguments)
        self.config, self.episodes = self._batch.config, self._batch.episodes
        self.render_mode = self._batch.render_mode
        self.observation_space, self.action_space = self._batch.observation_space, self._batch.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """`options` may name a `clip`, and a `frame` in it."""
        super().reset(seed=seed)
        if seed is not None:
            self.episodes.sampler.forget()
        info = self._batch.reset(self.episodes.everyone, self.np_random, options)
        return self._observe(), {key: values.item() for key, values in info.items()}

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, Info]:
        reward, outcome, batched = self._batch.step(self.episodes.everyone, as_actions(action, ()))
        terms = dict(zip(self._batch.reward_names, batched.pop("reward_terms")[0].tolist(), strict=True))
        info = {key: values.item() for key, values in batched.items()} | {"reward_terms": terms}
        return self._observe(), reward.item(), outcome.terminated.item(), outcome.truncated.item(), info

    def render(self) -> Any:
        images = self._batch.render()
        return images and images[0]

    def close(self) -> None:
        self._batch.close()

    def _observe(self) -> Any:
        self._batch.show()
        return _row(self._batch.observe(self.episodes.everyone), 0)


class TrackingVectorEnv(VectorEnv):
    """Many robots, stepped together. Takes `TrackingEnv`'s arguments, `autoreset_mode` and `threads`."""

    def __init__(self, num_envs: int = 1, autoreset_mode: AutoresetMode | str = "NextStep", **arguments: Any) -> None:
        self._mode = _autoreset_mode(autoreset_mode)
        self._batch = _Batch(num_envs, **arguments)
        self.config, self.episodes = self._batch.config, self._batch.episodes
        self.num_envs, self.metadata = num_envs, METADATA | {"autoreset_mode": self._mode}
        self.render_mode = self._batch.render_mode
        self.single_observation_space, self.single_action_space = (
            self._batch.observation_space,
            self._batch.action_space,
        )
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.ones(num_envs, bool)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """`options` may hold a `reset_mask` (num_envs,), and a `clip` and `frame` for all that are reset."""
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, got {mask.dtype} of shape {mask.shape}")
        super().reset(seed=seed)
        if seed is not None and mask.all():
            self.episodes.sampler.forget()
        info: Info = {}
        self._reset(np.flatnonzero(mask), info, options)
        self._batch.show()
        return self._batch.observe(self.episodes.everyone), info

    def step(self, actions: ArrayLike) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        checked, info = as_actions(actions, (self.num_envs,)), dict[str, Any]()
        ids, waiting = np.flatnonzero(~self._ended), np.flatnonzero(self._ended)
        if len(waiting) and (self._mode != AutoresetMode.NEXT_STEP or not self._batch.started):
            raise gymnasium.error.ResetNeeded(f"environment {waiting[0]} needs a reset() before step()")
        rewards, (terminated, truncated) = np.zeros(self.num_envs), np.zeros((2, self.num_envs), bool)
        if len(ids):
            rewards[ids], outcome, news = self._batch.step(ids, checked[ids])
            terminated[ids], truncated[ids] = outcome.terminated, outcome.truncated
            news["reward_terms"] = dict(zip(self._batch.reward_names, news["reward_terms"].T, strict=True))
            self._merge(info, ids, news)
        self._ended = terminated | truncated
        if self._mode == AutoresetMode.SAME_STEP and self._ended.any():
            waiting = np.flatnonzero(self._ended)
            self._set_aside_finals(waiting, info)
        self._reset(waiting, info)
        self._batch.show()
        return self._batch.observe(self.episodes.everyone), rewards, terminated, truncated, info

    def render(self) -> Any:
        return self._batch.render()

    def close_extras(self, **_: Any) -> None:
        self._batch.close()

    def _reset(self, ids: np.ndarray, info: Info, options: Mapping[str, Any] | None = None) -> None:
        if len(ids):
            self._merge(info, ids, self._batch.reset(ids, self.np_random, options))
            self._ended[ids] = False

    def _set_aside_finals(self, ids: np.ndarray, info: Info) -> None:
        """Move what belongs to the ended episodes under `final_obs` and `final_info`."""
        observations, finals = self._batch.observe(ids), np.empty(len(ids), object)
        for i in range(len(ids)):
            finals[i] = _row(observations, i)
        self._merge(info, ids, {"final_info": _take_out(info, ids), "final_obs": finals})

    def _merge(self, info: Info, ids: np.ndarray, news: Info) -> None:
        """Write the values of environments `ids` in Gymnasium's layout: full arrays, each with a mask."""
        for key, values in news.items():
            if isinstance(values, dict):
                self._merge(info.setdefault(key, {}), ids, values)
            else:
                if key not in info:
                    info[key] = np.full(self.num_envs, None if values.dtype == object else 0, values.dtype)
                info[key][ids] = values
            info.setdefault(f"_{key}", np.zeros(self.num_envs, bool))[ids] = True


def _take_out(info: Info, ids: np.ndarray) -> Info:
    """The values of environments `ids`, which are then masked out of `info`."""
    taken = {}
    for key in [key for key in info if not key.startswith("_")]:
        taken[key] = _take_out(info[key], ids) if isinstance(info[key], dict) else info[key][ids]
        info[f"_{key}"][ids] = False
    return taken


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    modes = {known.value.lower(): known for known in AutoresetMode}
    name = str(getattr(mode, "value", mode)).lower().replace("_", "").replace("-", "")
    if name not in modes:
        raise ValueError(f"unknown autoreset_mode {mode!r}; choose from {', '.join(m.value for m in AutoresetMode)}")
    return modes[name]
