import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from any2track_algos.common.budget import Budget, Limit
from any2track_algos.common.experience import Experience
from any2track_algos.common.history import History
from any2track_algos.common.networks import HistoryConvolutions
from any2track_algos.common.training_envs import TrainingEnvs
from any2track_algos.plugins import find_algorithm
from any2track_envs import Config
from any2track_envs.motion.library import Library


def lived(seed, steps, length=100, robots=3):
    """An experience, and beside it each step's window and episode number, kept the plain way."""
    torch.manual_seed(seed)
    experience, windows, episodes = Experience(robots, length, frame=2, privileged=2), [], [torch.zeros(robots)]
    for step in range(steps):
        frames, starting = torch.randn(robots, 2), torch.rand(robots) < (0.02 if step else 1)
        experience.add(frames, frames, starting)
        fresh = frames[:, None].repeat(1, 79, 1)
        rolled = torch.cat([windows[-1][:, 1:], frames[:, None]], dim=1) if step else fresh
        windows.append(torch.where(starting[:, None, None], fresh, rolled))
        episodes.append(episodes[-1] + starting)
    return experience, torch.stack(windows), torch.stack(episodes[1:])


@given(st.integers(0, 1000), st.integers(22, 250))
def test_shared_convolutions_over_the_ring_equal_stock_ones_over_plain_windows(seed, steps):
    experience, windows, _ = lived(seed, steps)
    robots, times = torch.cartesian_prod(torch.arange(3), torch.arange(steps - 22, steps)).T
    history, plain = experience.history(robots, times), windows[times, robots]
    assert history.frames().equal(plain)
    layers = (5, 9, 5), (4, 4, 2)
    network, units = HistoryConvolutions(2, layers), plain.mT
    for linear, (channels, kernel, stride) in zip(network.linears, layers, strict=True):
        weight, spare = linear.weight.view(channels, kernel, -1).mT, (units.shape[2] - kernel) % stride
        units = torch.nn.functional.silu(torch.conv1d(units[:, :, spare:], weight, linear.bias, stride))
    torch.testing.assert_close(network(history), units.mT)
    ours, stock = (torch.autograd.grad(y.sin().sum(), network.linears[0].weight) for y in (network(history), units))
    torch.testing.assert_close(ours, stock, atol=1e-3, rtol=1e-3)


@given(st.integers(0, 1000), st.integers(1, 250))
def test_a_sampled_window_is_a_true_one_and_no_target_spans_two_episodes(seed, steps):
    experience, windows, episodes = lived(seed, steps)
    sample = experience.sample(10, ahead=20)
    for history, privileged, frames, valid in zip(sample.history.frames(), *sample[1:], strict=True):
        ((step, robot),) = (windows[:, :, -1] == privileged[0]).all(2).nonzero()
        assert history.equal(windows[step, robot])
        following = int((episodes[step + 1 : step + 21, robot] == episodes[step, robot]).sum())
        assert valid.tolist() == [True] * following + [False] * (20 - following)
        assert frames[:following].equal(windows[step + 1 : step + 1 + following, robot, -1])


def test_fed_true_states_the_world_models_rolled_history_is_the_environments(clips):
    found, budget = find_algorithm("any2track-no-adapter"), Budget(Limit(steps=10**6), started=0)
    config = Config(observations=["gravity", "history_frame"])
    envs = TrainingEnvs(Library([clips["stand"]]), config, 4, True, budget)
    learner = found(found.Settings(num_envs=4, rollout_steps=40, replay_updates=0)).start(envs, budget, 0, None)
    learner.update()
    method, windows = learner.method, learner.model.policy.experience.sample(64, ahead=5)
    increments, histories = iter(windows.privileged[:, :, :68].diff(dim=1).unbind(1)), []
    method.world_model.forward = lambda _: next(increments)
    method.encoder.register_forward_pre_hook(lambda _, given: histories.append(History.frames(given[0])))
    method.predict_states(windows)
    true = torch.cat([windows.history.frames(), windows.frames], dim=1)
    for step, history in enumerate(histories):
        np.testing.assert_allclose(history, true[:, step : step + 79], atol=1e-3)
    assert len(histories) == 5
