"""Each method is what it claims to be, shown on a toy system."""

import numpy as np
import pytest
import torch

from any2track_algos.common.experience import Windows
from any2track_algos.common.history import History
from any2track_algos.method import Moments
from tests.algos.toy import BLIND_ERROR, play, toy_learner
from tests.helpers import HISTORY_METHODS

TOY_STEPS = 30_000


def trained(name):
    learner, budget = toy_learner(name, TOY_STEPS)
    while not budget.over:
        learner.update()
    return learner.method


def weights(module):
    return torch.cat([parameter.detach().flatten() for parameter in module.parameters()])


def test_the_blind_policy_reaches_what_can_be_reached_blind():
    assert play(trained("ppo"))[0] == pytest.approx(BLIND_ERROR, rel=0.2)


@pytest.mark.parametrize("name", HISTORY_METHODS)
def test_history_beats_the_blind_policy_and_its_embedding_holds_the_hidden_parameter(name):
    method = trained(name)
    error, offsets, frames = play(method)
    assert error < BLIND_ERROR / 3
    moments, untrained = Moments(None, History.of(torch.from_numpy(frames))), toy_learner(name)[0].method
    untrained.stage = method.stage

    def unexplained(features):
        """The share of the offset's variance that a linear fit on some robots misses on the others."""
        inputs = np.c_[features.detach(), np.ones(len(offsets))]
        fit = np.linalg.lstsq(inputs[:150], offsets[:150])[0]
        return np.mean((inputs[150:] @ fit - offsets[150:]) ** 2) / offsets[150:].var()

    if (
        name == "dual-history"
    ):  # its embedding is wide enough to hold everything, so judge what the tracker takes from it
        assert unexplained(torch.pca_lowrank(method.ear(method.embed(moments)), q=4)[0][:, :1]) < 0.2
    else:
        assert unexplained(method.embed(moments)) < min(0.2, unexplained(untrained.embed(moments)) / 2)


def test_rmas_first_stage_is_an_oracle_that_the_second_leaves_alone():
    learner, budget = toy_learner("rma", TOY_STEPS)
    method = learner.method
    while budget.spent < 0.5:
        learner.update()
    assert method.stages()[method.stage].oracle and play(method)[0] < BLIND_ERROR / 5
    first, student = [weights(part) for part in (method.tracker, method.ear, method.teacher)], weights(method.student)
    learner.update()
    assert not method.stages()[method.stage].oracle and not weights(method.student).equal(student)
    assert all(map(torch.equal, first, map(weights, (method.tracker, method.ear, method.teacher))))


@pytest.mark.parametrize(("name", "mirrored"), [("any2track", True), ("any2track-no-world-model", False)])
def test_the_adapter_changes_nothing_at_first_and_the_base_never_moves(name, mirrored):
    learner, budget = toy_learner(name, 14_000, mirrored=mirrored)
    method, goals, embeddings = learner.method, torch.randn(50, 1), torch.randn(50, 4)
    while budget.spent < 0.3:
        learner.update()
        assert not learner.model.env.envs.offset.any()  # the base meets no disturbance
    base, acted = weights(method.tracker), method.tracker(goals)
    assert acted.std() > 0.01 and method(goals, embeddings).equal(acted)
    for _ in range(12):
        learner.update()
    assert learner.model.env.envs.offset.any()
    assert weights(method.tracker).equal(base)
    assert all(layer.any() for layer in [*method.ear.parameters(), *method.adapter[:2]])
    assert not torch.allclose(method(goals, embeddings), acted, atol=1e-3)


def test_the_adapter_is_a_second_layer_beside_each_frozen_one():
    method = toy_learner("any2track", mirrored=False)[0].method
    for parameter in method.parameters():
        parameter.data = torch.randn_like(parameter)
    tracker, goals, embeddings = method.tracker, torch.randn(5, 1), torch.randn(5, 4)
    inputs = tracker.standardise(goals)
    sums = inputs @ tracker.weights[0] + tracker.biases[0] + method.ear(embeddings)
    for i in (1, 2):
        units = torch.nn.functional.hardswish(sums)
        sums = (units @ tracker.weights[i] + tracker.biases[i]) + (
            units @ method.adapter[i - 1] + method.adapter[i + 1]
        )
    torch.testing.assert_close(method(goals, embeddings), 0.2 * (sums + inputs @ tracker.bypass), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "changes", "moves"),
    [
        ("any2track-no-adapter", {"replay_updates": 0}, False),
        ("any2track-no-adapter", {}, True),
        ("any2track", {"replay_updates": 0, "base_share": 0.001}, False),
        ("any2track-no-world-model", {"base_share": 0.001}, True),
    ],
)
def test_only_the_world_model_trains_the_encoder_unless_there_is_none(name, changes, moves):
    learner, _ = toy_learner(name, 100_000, **changes)
    before = weights(learner.method.encoder)
    for _ in range(12):
        learner.update()
    assert weights(learner.method.encoder).equal(before) != moves


def test_equation_4_by_hand():
    """A model that always adds 1 predicts 1, 2, 3 from 0. The second window's episode ends after one step."""
    method = toy_learner("any2track", prediction_steps=3)[0].method
    method.world_model.weights[-1].data.zero_(), method.world_model.biases[-1].data.fill_(1)
    states = torch.tensor([[0, 1.5, 1, 5], [0, -1, 100, 100]])

    class Replay:
        def sample(self, count, ahead):
            valid = torch.tensor([[True, True, True], [True, False, False]])
            privileged = torch.stack([states, 7 * states], dim=2)
            return Windows(History.of(torch.randn(2, 79, 2)), privileged, torch.randn(2, ahead, 2), valid)

    assert method.replay_loss(Replay()).item() == pytest.approx(((0.5 + 1 + 2) + 2) / 2)


def test_dwls_decoder_and_the_world_model_are_not_deployed():
    for name, module in ("dwl", "decoder"), ("any2track", "world_model"):
        learner, _ = toy_learner(name)
        assert any(module in key for key in learner.save()) and not any(module in key for key in learner.policy())


@pytest.mark.parametrize("name", ["ppo", *HISTORY_METHODS])
def test_the_actor_ignores_privileged_values_and_the_critic_does_not(name):
    learner, _ = toy_learner(name)
    policy = learner.model.policy
    learner.update()
    policy.method.stage = len(policy.method.stages()) - 1
    for parameter in policy.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    seen, results = torch.randn(32, 3), []
    for privileged in torch.randn(2, 32, 2):
        torch.manual_seed(0)
        results.append(policy({"policy": seen, "privileged": privileged}))
    (actions, values, _), (other_actions, other_values, _) = results
    assert actions.equal(other_actions) and not values.equal(other_values)
