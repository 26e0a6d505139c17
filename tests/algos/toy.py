"""A system that only a policy with memory can master: each episode adds a hidden offset to every action."""

from types import SimpleNamespace

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from any2track_algos.common.budget import Budget, Limit
from any2track_algos.common.layout import Features, Layout
from any2track_algos.common.method_policy import MethodPolicy
from any2track_algos.optimizers.ppo.learner import PpoLearner
from any2track_algos.plugins import find_algorithm

OFFSET, EPISODE_STEPS = 0.4, 60
BLIND_ERROR = OFFSET**2 / 3  # the offset's variance: the least that a policy with no memory can reach

_ODD = Features([np.ones((1, 1))], [-np.ones((1, 1))])
LAYOUT = Layout(observations=_ODD, frame=2, privileged_terms={"true_state": _ODD, "dynamics": _ODD}, actions=_ODD)


def _box(size):
    return spaces.Box(-10, 10, (size,), np.float32)


class Toy(VectorEnv):
    """The position is the action plus the offset. The policy sees a goal; a frame is a noisy position and action."""

    episodes = SimpleNamespace(sampler=None)  # only a team reads it

    def __init__(self, count, budget=None, offset=OFFSET):
        self.num_envs, self.metadata = count, {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.single_observation_space = spaces.Dict({"policy": _box(3), "privileged": _box(2)})
        self.single_action_space = spaces.Box(-1, 1, (1,), np.float32)
        self.action_space = batch_space(self.single_action_space, count)
        self._budget, self._largest = budget, offset

    def undisturbed(self):
        return Toy(self.num_envs, self._budget, offset=0)

    def reset(self, *, seed=0, options=None):
        self._rng = np.random.default_rng(seed)
        self._age = self._rng.integers(EPISODE_STEPS, size=self.num_envs)
        self.offset, self._action = self._draw(self._largest), np.zeros(self.num_envs)
        return self._observe(), {}

    def step(self, actions):
        self._action, self._age = actions[:, 0].copy(), self._age + 1
        rewards, ended = -((self._action + self.offset - self._goal) ** 2), self._age % EPISODE_STEPS == 0
        last = self._observe()
        finals = {i: {key: values[i] for key, values in last.items()} for i in np.flatnonzero(ended)}
        self.offset[ended], self._action[ended] = self._draw(self._largest)[ended], 0
        if self._budget:
            self._budget.steps += self.num_envs
        return self._observe(), rewards, np.zeros_like(ended), ended, {"final_obs": finals}

    def _draw(self, largest):
        return self._rng.uniform(-largest, largest, self.num_envs)

    def _observe(self):
        self._goal, position = self._draw(0.3), self._action + self.offset
        policy = np.stack([self._goal, position + self._draw(0.05), self._action], axis=1, dtype="f")
        return {"policy": policy, "privileged": np.stack([position, self.offset], axis=1, dtype="f")}


def toy_learner(name, steps=10**6, envs=Toy, **changes):
    algorithm, budget = find_algorithm(name), Budget(Limit(steps=steps), started=0)
    small = {
        "device": "cpu",
        "num_envs": 32,
        "rollout_steps": 8,
        "epochs": 2,
        "minibatches": 1,
        "policy_widths": (16, 16),
    }
    small |= {"critic_widths": (16,), "discount": 0.3, "policy_rate": 3e-3, "action_noise": 0.2}
    optional = {"embedding_size": 4, "world_model_widths": (16,), "prediction_steps": 2, "replay_rate": 5e-3}
    optional |= {"replay_updates": 1, "replay_batch": 64, "oracle_share": 0.5, "base_share": 0.3}
    known = {key: value for key, value in optional.items() if key in algorithm.Settings.model_fields}
    settings = algorithm.Settings(**small | known | changes)
    toy = envs(settings.num_envs, budget)
    return PpoLearner(lambda: algorithm.method(LAYOUT, settings), toy, settings, budget, 0, None), budget


def play(method, steps=40):
    """The mean squared error of a deployed method, and the hidden offsets with the policy's final state."""
    toy, policy, state, starts, errors = Toy(200), MethodPolicy(method), None, None, []
    observations, _ = toy.reset(seed=1)
    for _ in range(steps):
        actions, state = policy.predict(observations if policy.oracle else observations["policy"], state, starts)
        offsets = toy.offset.copy()
        observations, rewards, _, starts, _ = toy.step(actions)
        errors.append(-rewards.mean())
    return np.mean(errors), offsets, state
