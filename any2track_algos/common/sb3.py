"""A Gymnasium vector environment, as Stable-Baselines3 wants one."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.vec_env import VecEnv

_WIDE = 20.0  # Stable-Baselines3 wants finite bounds; tanh is 1 long before these


def unbounded_box(size: int) -> spaces.Box:
    return spaces.Box(-_WIDE, _WIDE, (size,), np.float32)


class SB3Env(VecEnv):
    """With `squash`, actions are unbounded and go through tanh (Eq. 1), which suits a Gaussian policy.

    Where `info["clip_ended"]` says so, an episode is bootstrapped from the last moment at which the robot acted.
    A clip's final observation shows a goal at rest, from which no return is ever measured. Its value could only be
    extrapolated from the values that it feeds, and that loop diverges.
    """

    def __init__(self, envs: VectorEnv, squash: bool = False) -> None:
        if envs.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
            raise ValueError("Stable-Baselines3 needs environments made with autoreset_mode='SameStep'")
        self.envs, self._squash = envs, squash
        actions = envs.single_action_space
        actions = unbounded_box(*actions.shape or ()) if squash else actions
        super().__init__(envs.num_envs, envs.single_observation_space, actions)

    def reset(self) -> Any:
        self._latest, _ = self.envs.reset(seed=self._seeds[0])
        self._reset_seeds()
        return self._latest

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.tanh(actions) if self._squash else actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        ended, infos = terminated | truncated, [dict[str, Any]() for _ in range(self.num_envs)]
        for i in np.flatnonzero(ended).tolist():
            infos[i] = {
                "terminal_observation": self._final_observation(info, i),
                "TimeLimit.truncated": not terminated[i],
            }
        self._latest = observations
        return observations, rewards.astype(np.float32), ended, infos

    def _final_observation(self, info: dict[str, Any], i: int) -> Any:
        if "clip_ended" not in info or not info["clip_ended"][i]:
            return info["final_obs"][i]
        latest = self._latest
        return {key: values[i] for key, values in latest.items()} if isinstance(latest, dict) else latest[i]

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("the robots are one batch, with no environment of their own to change")

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        raise NotImplementedError("the robots are one batch, with no environment of their own to call")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
