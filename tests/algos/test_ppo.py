import copy

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from any2track_algos import SB3Env
from any2track_algos.common.budget import Budget, Limit
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.optimizers.ppo.rollouts import run_round
from any2track_envs import Config, Motion
from any2track_envs.motion.library import Library
from tests.algos.toy import Toy, toy_learner
from tests.helpers import HISTORY_METHODS, make_vec, standing


class Endings(Toy):
    """Every step pays 1 and ends all three episodes: by the time limit, by a fall, and by both."""

    def step(self, actions):
        observations, *_, info = super().step(actions)
        info["final_obs"] = [{"policy": np.full(3, 9, "f"), "privileged": np.zeros(2, "f")}] * 3
        return observations, np.ones(3), np.array([False, True, True]), np.array([True, False, True]), info


def test_the_time_limit_bootstrap_by_hand():
    model = toy_learner("ppo", envs=Endings, num_envs=3, discount=0.97)[0].model
    model.policy.predict_values = lambda seen: torch.where(seen["policy"][:, :1] == 9, 10.0, -3.0)
    model.optimizers.clear()
    run_round(model)
    np.testing.assert_allclose(model.rollout_buffer.returns, np.tile([10.7, 1, 1], (8, 1)), rtol=1e-6)


def test_the_update_has_the_gradient_of_stock_ppo():
    model = toy_learner("ppo", entropy_weight=0.01, epochs=1, target_kl=0)[0].model
    model.optimizers.clear()
    run_round(model)
    policy = model.policy
    for parameter in policy.requires_grad_().parameters():  # far enough for the ratio to be clipped
        parameter.data += 0.2 * torch.randn_like(parameter)
    ((batch,),) = model.minibatches(model.rollout())
    ours = torch.autograd.grad(model.policy_loss(batch)[0] + model.value_loss(batch)[0], list(policy.parameters()))

    def evaluate_actions(observations, actions):
        distribution = policy.distribution(policy.method(observations["policy"], None))
        return policy.predict_values(observations), distribution.log_prob(actions).sum(1), distribution.entropy().sum(1)

    policy.evaluate_actions, policy.optimizer = evaluate_actions, torch.optim.SGD(policy.parameters())
    stock = copy.copy(model)
    stock.batch_size, stock.vf_coef, stock.max_grad_norm = None, 1, np.inf
    stock.set_logger(logger := Logger(None, []))
    PPO.train(stock)
    assert 0.05 < logger.name_to_value["train/clip_fraction"] < 0.95
    for gradient, parameter in zip(ours, policy.parameters(), strict=True):
        torch.testing.assert_close(gradient, parameter.grad, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", HISTORY_METHODS)
def test_the_probability_ratio_is_1_on_each_rounds_first_minibatch(name):
    learner, budget = toy_learner(name, 7000)
    model, first_kls = learner.model, []
    update = model.train

    def checked_update():
        first_kls.append(model.policy_loss(next(model.minibatches(model.rollout()))[0])[1]["kl"].item())
        update()

    model.train = checked_update
    while not budget.over:
        learner.update()
    assert learner.method.ear.weight.any() and max(map(abs, first_kls)) < 1e-6


@pytest.mark.parametrize(("frames", "clip_ends"), [(3, True), (500, False)])
def test_a_clips_end_is_valued_by_its_last_acted_moment_and_a_time_limit_by_its_final_one(frames, clip_ends):
    library, budget = Library([Motion(standing(frames))]), Budget(Limit(steps=99), started=0)
    envs = SB3Env(TrainingEnvs(library, Config(episode_seconds=0.04), 1, False, budget))
    envs.seed(0)
    after, ended = envs.reset(), [False]
    while not ended[0]:
        before, (after, _, ended, (info,)) = after, envs.step(np.full((1, 29), 0.1))
    assert info["TimeLimit.truncated"] and budget.steps
    assert np.array_equal(info["terminal_observation"], before[0]) == clip_ends


def test_the_adapter_refuses_resets_that_would_store_a_false_transition():
    with pytest.raises(ValueError, match="SameStep"):
        SB3Env(make_vec(2))
