"""`recurrent-ppo`: sb3-contrib's PPO with an LSTM, as it ships."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from any2track_algos.common import team
from any2track_algos.common.budget import Budget
from any2track_algos.common.dense import Standardiser
from any2track_algos.common.layout import Layout
from any2track_algos.common.mlp_policy import as_observations
from any2track_algos.common.rounds import InRounds, Learner
from any2track_algos.common.run_folder import POLICY, Arrays, RunFolder
from any2track_algos.common.sb3 import SB3Env, unbounded_box
from any2track_algos.common.settings import Width, Widths
from any2track_algos.common.task import TASK
from any2track_algos.common.tensors import load_arrays, seed_everything, to_arrays
from any2track_algos.common.threads import thread_count, torch_threads
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.optimizers.ppo.pace import adapted_rate, decay
from any2track_algos.optimizers.ppo.rollouts import end_round, run_round, sample_observations, sb3_arguments
from any2track_algos.optimizers.ppo.settings import RolloutSettings


class RecurrentPpo(InRounds):
    """An LSTM in place of a history window. Its critic sees no privileged values."""

    class Settings(RolloutSettings):
        lstm_size: Width = 128
        """Hidden units of the LSTM."""
        policy_widths: Widths = (128,)
        """Hidden layers after the LSTM."""
        critic_widths: Widths = (128,)
        """Hidden layers of the critic, which has no LSTM."""

    config = TASK
    data_parallel = True

    def start(self, envs: TrainingEnvs, budget: Budget, seed: int, saved: Arrays | None) -> Learner:
        return _Learner(envs, self.settings, budget, seed, saved)

    def load(self, run_folder: RunFolder) -> "LstmPolicy":
        layout = Layout.of(run_folder.read_plan().config)
        boxes = unbounded_box(layout.size), unbounded_box(layout.actions.size)
        network = RecurrentActorCriticPolicy(*boxes, lambda _: 0, **_policy_arguments(self.settings))
        load_arrays(network.state_dict(), run_folder.read_arrays(POLICY))
        return LstmPolicy(network)


class LstmPolicy:
    def __init__(self, network: RecurrentActorCriticPolicy) -> None:
        self._network = network

    def predict(self, observations: np.ndarray, state: Any = None, episode_start: Any = None) -> tuple[np.ndarray, Any]:
        observations = as_observations(observations, self._network.features_dim)
        actions, state = self._network.predict(observations, state, episode_start, deterministic=True)
        return np.tanh(actions), state

    def to_module(self) -> nn.Module:
        return _Step(self._network)


class _Step(nn.Module):
    """One robot's step, for export. Its state is the LSTM's two."""

    def __init__(self, network: RecurrentActorCriticPolicy) -> None:
        super().__init__()
        self.network, self.state_size = network, 2 * network.lstm_output_dim

    def forward(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        network = self.network
        output, memory = network.lstm_actor(network.features_extractor(observation)[None], state[None].chunk(2, dim=2))
        return network.action_net(network.mlp_extractor.forward_actor(output[0])).tanh(), torch.cat(memory, dim=2)[0]


class _Standardised(BaseFeaturesExtractor):
    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space, space.shape[0])
        self.standardise = Standardiser(space.shape[0])

    def forward(self, observations: Tensor) -> Tensor:
        return self.standardise(observations)


def _policy_arguments(settings: RecurrentPpo.Settings) -> dict[str, Any]:
    return {
        "features_extractor_class": _Standardised,
        "lstm_hidden_size": settings.lstm_size,
        "enable_critic_lstm": False,
        "net_arch": {"pi": list(settings.policy_widths), "vf": list(settings.critic_widths)},
        "activation_fn": nn.SiLU,
        "log_std_init": np.log(settings.action_noise),
    }


class _OnAllCores(RecurrentPPO):
    def train(self) -> None:
        with torch_threads(thread_count()):
            super().train()


class _Learner(Learner):
    def __init__(
        self, envs: TrainingEnvs, settings: RecurrentPpo.Settings, budget: Budget, seed: int, saved: Arrays | None
    ) -> None:
        self._envs, self._settings, self._budget, self._rate = envs, settings, budget, settings.policy_rate
        self._model = model = _OnAllCores(
            RecurrentActorCriticPolicy,
            SB3Env(envs, squash=True),
            learning_rate=lambda _: decay(budget.spent) * self._rate,
            policy_kwargs=_policy_arguments(settings),
            seed=int(seed_everything(seed, budget.steps).integers(2**31)),
            **sb3_arguments(envs, settings),
        )
        for parameter in model.policy.parameters():  # a step that changes nothing, so that Adam makes its state
            parameter.grad = torch.zeros_like(parameter)
        model.policy.optimizer.step()
        model.policy.optimizer.register_step_pre_hook(self._average_gradients)
        if saved:
            load_arrays(self._tensors(), saved)
            self._rate = float(saved["rate"])
        else:
            sample = np.vstack(sample_observations(envs, settings.action_noise))
            model.policy.get_submodule("features_extractor.standardise").fit(torch.from_numpy(sample))  # type: ignore[operator]
            team.copy_leader(model.policy.state_dict().values())

    def update(self) -> dict[str, float]:
        logged = run_round(self._model)
        self._rate = adapted_rate(
            self._rate, end_round(self._envs, logged["approx_kl"]), self._settings, self._budget.spent
        )
        names = {"kl": "approx_kl", "value_loss": "value_loss", "policy_rate": "learning_rate", "action_noise": "std"}
        return {ours: logged[theirs] for ours, theirs in names.items()}

    def policy(self) -> Arrays:
        return to_arrays(self._model.policy.state_dict())

    def save(self) -> Arrays:
        return to_arrays(self._tensors()) | {"rate": np.array(self._rate)}

    def _average_gradients(self, *_: Any) -> None:
        weights = list(self._model.policy.parameters())
        for weight, gradient in zip(weights, team.mean([weight.grad for weight in weights]), strict=True):
            weight.grad = gradient

    def _tensors(self) -> dict[str, Tensor]:
        adam = self._model.policy.optimizer.state_dict()["state"]
        moments = {f"optimizer.{i}.{name}": value for i, state in adam.items() for name, value in state.items()}
        return self._model.policy.state_dict() | moments
