"""sb3-contrib's TQC, an off-policy method, as a plug-in. It shows the door; its settings are not tuned to track well.

pip install examples/tqc_plugin
any2track train tqc --minutes 1 --out runs/tqc
any2track eval runs/tqc
"""

import gymnasium as gym
import torch
from sb3_contrib import TQC
from sb3_contrib.tqc import MlpPolicy

import any2track_envs  # noqa: F401  (registers the ids)
from any2track_algos import Algorithm, SB3Env

WEIGHTS = "policy.safetensors"


class Tqc(Algorithm):
    """Truncated Quantile Critics (Kuznetsov et al., 2020), from sb3-contrib."""

    class Settings(Algorithm.Settings):
        width: int = 256
        """Units in each of two hidden layers."""
        buffer_size: int = 200_000
        """Transitions kept for replay."""

    def train(self, envs, budget, run_folder):
        model = TQC(
            MlpPolicy,
            SB3Env(envs),
            buffer_size=self.settings.buffer_size,
            policy_kwargs={"net_arch": [self.settings.width] * 2},
            seed=run_folder.seed,
        )
        model.learn(2**62, callback=lambda *_: not budget.over)
        # Arrays, not model.save: that is a pickle, which runs code when it is opened.
        run_folder.write_arrays(WEIGHTS, {name: value.cpu() for name, value in model.actor.state_dict().items()})

    def load(self, run_folder):
        env = gym.make("Any2Track-G1-Tracking-v0", task=run_folder.read_plan().config.task)
        policy = MlpPolicy(env.observation_space, env.action_space, lambda _: 0, net_arch=[self.settings.width] * 2)
        weights = run_folder.read_arrays(WEIGHTS)
        policy.actor.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
        return policy
