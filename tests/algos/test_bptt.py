import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from any2track_algos import load_policy, train
from any2track_algos.common.task import TASK
from any2track_algos.optimizers.bptt.actor import ActorCritic
from any2track_algos.optimizers.bptt.collector import Collector
from any2track_algos.optimizers.bptt.imagination import Imagination
from any2track_algos.optimizers.bptt.replay import Replay, Starts
from any2track_algos.optimizers.bptt.settings import BpttSettings
from any2track_algos.optimizers.bptt.tensor_state import TensorReference, TensorState
from any2track_algos.optimizers.bptt.world_model import WorldModel
from any2track_envs import Config, Motion, Reward, evaluate
from any2track_envs.core import Episodes
from any2track_envs.motion.library import Library
from any2track_envs.robot import mirror_joints
from any2track_envs.state import COLUMNS, mirror_states
from any2track_envs.task.observations import View
from any2track_envs.task.rewards import Scorer, Step
from tests.helpers import SHARED, TINY, needs_shared, standing


@pytest.fixture
def episodes(clips):
    episodes = Episodes(Library(list(clips.values())), Config(**TASK), 8)
    episodes.reset(episodes.everyone, np.random.default_rng(0))
    return episodes


def test_imagination_sees_and_earns_what_the_environment_does(episodes):
    real = episodes.step(episodes.everyone, np.random.default_rng(0).uniform(-1, 1, (8, 29)).astype("f")).step
    tensors = {name: torch.from_numpy(getattr(value, "vector", value)) for name, value in vars(real).items()}
    imagined = Step(
        **tensors | {"robot": TensorState(tensors["robot"]), "reference": TensorReference(tensors["reference"])}
    )
    score = Scorer(episodes.config.rewards)
    np.testing.assert_allclose(score(imagined), score(real), atol=1e-7, rtol=1e-5)
    ahead = episodes.library.lookahead(episodes.rows)
    view = View(
        imagined.robot,
        imagined.action,
        imagined.target,
        lambda frames: TensorReference(torch.from_numpy(ahead(frames).vector)),
    )
    seen = ActorCritic(episodes.config, BpttSettings()).observe(view)
    np.testing.assert_allclose(seen, episodes.observe(episodes.everyone), atol=1e-6)


def test_the_world_model_is_symmetric(episodes):
    model, target = WorldModel((16, 16)), episodes.last_target + 0.1
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)

    def predict(states, targets):
        return model(TensorState(torch.from_numpy(states)), torch.tensor(targets)).detach().numpy()

    image = predict(mirror_states(episodes.states), mirror_joints(target))
    np.testing.assert_allclose(image, mirror_states(predict(episodes.states, target)), atol=5e-3)


def test_an_untrained_world_model_coasts_along_the_reference(clips):
    """With no forces, one step's integration must turn gravity, heading and velocity the right way."""
    frames = torch.from_numpy(Library([clips["turn_walking"]]).table[100:200, :71])
    now, following = TensorState(frames[:-1]), TensorState(frames[1:])
    predicted = TensorState(WorldModel((8,))(now, now.joint_pos).detach())
    for field in ("heading", "joint_pos"):
        missed, moved = (getattr(state, field) - getattr(following, field) for state in (predicted, now))
        assert missed.norm() < 0.25 * moved.norm()


def test_no_window_spans_a_reset_or_the_rings_seam():
    rng, replay = np.random.default_rng(0), Replay(capacity=1000, num_envs=5, window=4)
    clock = np.zeros((5, 1))
    for _ in range(700):
        broken = rng.random(5) < 0.1
        replay.add(Starts(clock, clock, clock[:, 0]), clock, broken, trouble=0)
        clock = clock + 1 + 1000 * broken[:, None]
    states, targets = replay.windows(rng, 3000)
    assert states.shape == (5, 3000, 71)
    assert (np.diff(states, axis=0) == 1).all()
    np.testing.assert_array_equal(targets[..., 0], states[:-1, :, 0])


def test_collected_windows_hold_no_reset_and_no_push():
    """In free fall, horizontal speed and height change smoothly unless the robot is kicked or put back."""
    config = Config(**TASK).replace(max_height_error=9, push_speed=(3, 3), push_interval=(0.1, 0.3))
    library = Library([Motion(standing(20, height=9))])
    collector = Collector(library, config, BpttSettings(**TINY), seed=0, threads=1)
    collector.begin()
    states, _ = collector._windows(500)
    assert states.shape[1] == 500
    assert (np.diff(states[..., -1], axis=0) < 0).all()
    assert abs(np.diff(states[..., COLUMNS["lin_vel"]], axis=0)).max() < 1.5


def test_actions_that_are_stuck_at_their_bounds_come_back(episodes):
    imagination = Imagination(episodes.library, episodes.config, BpttSettings(**TINY))
    starts = Starts(episodes.states, episodes.last_action, episodes.rows)
    bias = imagination.agent.actor.biases[-1]
    bias.data += 100  # far enough for tanh's slope to be exactly 0
    for _ in range(5):
        imagination.improve(starts, rate=0.01, discount=0.97)
    assert (bias[:-1] < 99.98).all()  # the last slot is padding


def test_the_critic_can_see_what_the_policy_sees_once_more():
    config = Config(**TASK).replace(privileged_observations=("true_state", "root_error"))
    agent = ActorCritic(config, BpttSettings())
    assert agent.critic.inputs.size == agent.actor.inputs.size + 68 + 12


@pytest.mark.parametrize("term", ["torque", "body_rotation", "body_linear_velocity"])
def test_a_reward_that_imagination_cannot_compute_is_refused(tmp_path, term):
    with pytest.raises(ValueError, match=f"cannot differentiate '{term}'"):
        train("bptt", out=tmp_path / "run", rewards={**TASK["rewards"], term: Reward(weight=-1)}, **TINY)
    assert not (tmp_path / "run").exists()


def test_it_learns_the_built_in_clips(trained_run, tiny_run):
    learned, untrained = (evaluate(load_policy(run), trials=40) for run in (trained_run, tiny_run))
    assert untrained.sr == 0
    assert learned.sr >= 80
    assert learned.mpjpe < 15


@needs_shared
def test_an_outside_referee_agrees_with_our_evaluation(trained_run, clips, tmp_path):
    walk = clips["turn_walking"]
    np.savetxt(tmp_path / "walk.csv", walk.qpos[:, np.r_[:3, 4, 5, 6, 3, 7:36]], delimiter=",")
    command = [
        sys.executable,
        "-B",
        SHARED / "tools/referee.py",
        trained_run,
        "--motions",
        tmp_path,
        "--fps",
        "50",
        "--trials",
        "1",
    ]
    theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
    ours = evaluate(load_policy(trained_run), walk, trials=1)
    assert ours.sr == theirs["sr"] == 100
    assert ours.mpjpe == pytest.approx(theirs["mpjpe"], rel=0.15)
