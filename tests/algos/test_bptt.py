from importlib import import_module

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from any2track_algos import load_policy, train
from any2track_algos.common.device import CPU, to_device
from any2track_algos.common.run_folder import CHECKPOINT, RunFolder
from any2track_algos.common.task import TASK
from any2track_algos.common.tensors import load_arrays
from any2track_algos.optimizers.bptt.circumstances import Circumstances, Ground, Journey
from any2track_algos.optimizers.bptt.collector import Collector
from any2track_algos.optimizers.bptt.critic import to_freedoms, to_state
from any2track_algos.optimizers.bptt.drift import Drift
from any2track_algos.optimizers.bptt.imagination import Imagination
from any2track_algos.optimizers.bptt.replay import Replay, Starts
from any2track_algos.optimizers.bptt.senses import Past, Recall, Senses
from any2track_algos.optimizers.bptt.tensor_state import TensorReference, TensorState
from any2track_algos.optimizers.bptt.world_model import ExtraInputs, WorldModel
from any2track_algos.plugins import find_algorithm
from any2track_algos.ppo import Ppo
from any2track_envs import Config, Motion, Reward, evaluate
from any2track_envs.core import Episodes
from any2track_envs.motion.library import Library
from any2track_envs.robot import mirror_joints
from any2track_envs.state import COLUMNS, mirror_states
from any2track_envs.task.rewards import Scorer, Step
from any2track_envs.world.disturbances import NOMINAL_DYNAMICS
from tests.helpers import SHARED, TINY, live_data, make, needs_shared, standing


def started(clips, count=8, **changes):
    config = Config(**TASK).replace(observations=(*TASK["observations"], "history_frame"), **changes)
    episodes = Episodes(Library(list(clips.values())), config, count)
    episodes.reset(episodes.everyone, np.random.default_rng(0))
    return episodes


def arrays_of(episodes):
    return Starts(episodes.states.copy(), episodes.last_action.copy(), episodes.rows.copy(), Circumstances.of(episodes))


def starts_of(episodes):
    return to_device(arrays_of(episodes), CPU)


def tiny(name, config):
    found = find_algorithm(name, "bptt")
    return found.method.for_task(config, found.Settings(**TINY))


@pytest.fixture
def episodes(clips):
    return started(clips)


def test_imagination_sees_and_earns_what_the_environment_does(episodes):
    real = episodes.step(episodes.everyone, np.random.default_rng(0).uniform(-1, 1, (8, 29)).astype("f")).step
    parts = vars(real) | {"drift": real.drift()}
    tensors = {name: torch.from_numpy(getattr(value, "vector", value)) for name, value in parts.items()}
    imagined = Step(
        **tensors | {"robot": TensorState(tensors["robot"]), "reference": TensorReference(tensors["reference"])}
    )
    score = Scorer(episodes.config.rewards)
    np.testing.assert_allclose(score(imagined), score(real), atol=1e-7, rtol=1e-5)
    ahead = episodes.library.lookahead(episodes.rows)
    references = [TensorReference(torch.from_numpy(ahead(frames).vector)) for frames in range(13)]
    senses = Senses(episodes.config, starts_of(episodes))
    seen = senses.observe(senses.view(imagined.robot, imagined.action, references, drift=None))
    np.testing.assert_allclose(seen, episodes.observe(episodes.everyone), atol=1e-6)


def test_summed_velocities_follow_the_simulators_drift(clips):
    episodes = started({"walk": clips["turn_walking"]})
    episodes.reset(episodes.everyone, np.random.default_rng(0), np.arange(100, 180, 10))
    episodes.simulator.origin += 0.1
    starts, robots, references = starts_of(episodes), [], []
    for step in range(21):
        if step:
            episodes.step(episodes.everyone, np.zeros((8, 29), "f"))
        robots.append(TensorState(torch.tensor(episodes.states)))
        references.append(TensorReference(torch.from_numpy(episodes.library.table[episodes.rows])))
    real = episodes.drift(episodes.everyone)
    assert abs(real - starts.circumstances.drift.numpy()).max() > 0.05
    np.testing.assert_allclose(Drift(starts, robots, references).at(20), real, atol=0.006)


def test_a_slope_on_a_turn_is_what_turning_the_pelvis_gains(episodes):
    rng, robot = np.random.default_rng(0), TensorState(torch.from_numpy(episodes.states))
    gradient, turn = torch.tensor(rng.normal(size=(8, 71))).float(), 1e-3 * rng.normal(size=(8, 3))
    fields = [COLUMNS["gravity"], COLUMNS["heading"]]
    moved = [Rotation.from_rotvec(turn).inv().apply(episodes.states[:, f]) - episodes.states[:, f] for f in fields]
    gain = sum((gradient[:, f].numpy() * move).sum(1) for f, move in zip(fields, moved, strict=True))
    slopes = to_freedoms(gradient, robot)
    np.testing.assert_allclose((slopes[:, 35:38].numpy() * turn).sum(1), gain, atol=2e-5)
    np.testing.assert_allclose(to_freedoms(to_state(slopes, robot), robot), slopes, atol=1e-5)


def test_the_world_model_is_symmetric(episodes):
    model, target = WorldModel((16, 16), ExtraInputs()), episodes.last_target + 0.1
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)

    def predict(states, targets):
        return model(TensorState(torch.from_numpy(states)), torch.tensor(targets)).detach().numpy()

    image = predict(mirror_states(episodes.states), mirror_joints(target))
    np.testing.assert_allclose(image, mirror_states(predict(episodes.states, target)), atol=5e-3)


def test_a_model_that_forgets_its_extra_inputs_predicts_as_it_did_without_disturbances(episodes):
    model, starts = WorldModel((16, 16), ExtraInputs(True, 4, True)), starts_of(episodes)
    for parameter in model.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)

    def predict(embedding=None):
        journey = Journey(model, starts.circumstances, None, embedding)
        return journey(TensorState(starts.states), torch.from_numpy(episodes.last_target)).detach()

    before = predict()
    assert not torch.allclose(predict(torch.ones(8, 4)), before, atol=0.01)
    model.forget_extras(starts.circumstances.dynamics[0].numpy())
    np.testing.assert_allclose(predict(torch.ones(8, 4)), before, atol=1e-3)


def test_imagination_does_not_start_near_a_clips_end(clips):
    library = Library([Motion(clips["stand"].qpos[:30])])
    collector = Collector(Ppo, TINY | {"horizon": 16}, library, Config(**TASK), seed=0, threads=1, physics_threads=1)
    assert library.frames_left(collector.begin().starts.rows).min() >= 16


def test_an_untrained_world_model_coasts_along_the_reference(clips):
    """With no forces, one step's integration must turn gravity, heading and velocity the right way."""
    frames = torch.from_numpy(Library([clips["turn_walking"]]).table[100:200, :71])
    now, following = TensorState(frames[:-1]), TensorState(frames[1:])
    predicted = TensorState(WorldModel((8,), ExtraInputs())(now, now.joint_pos).detach())
    for field in ("heading", "joint_pos"):
        missed, moved = (getattr(state, field) - getattr(following, field) for state in (predicted, now))
        assert missed.norm() < 0.25 * moved.norm()


@pytest.mark.parametrize("group", [1, 4])
def test_no_window_spans_a_reset_or_the_rings_seam(group):
    rng, replay = np.random.default_rng(0), Replay(capacity=1000, num_envs=5, window=4)
    clock = np.zeros((5, 1))
    for _ in range(700):
        broken = rng.random(5) < 0.1
        replay.add(Starts(clock, clock, clock[:, 0], Circumstances(*[clock] * 7)), clock, broken, trouble=0)
        clock = clock + 1 + 1000 * broken[:, None]
    places, remembered, states, targets = replay.windows(rng, 3000, group)
    assert states.shape == (5, 3000, 1)
    waited = states[0] - replay.at(remembered).states
    assert waited.min() == 0 and waited.max() < 32 and waited.any() == (group > 1)
    np.testing.assert_array_equal(replay.at(places).circumstances.xy, states[0])
    assert (np.diff(states, axis=0) == 1).all()
    np.testing.assert_array_equal(targets[..., 0], states[:-1, :, 0])


def test_windows_are_recent_and_the_hard_share_of_them_show_trouble():
    replay, robots = Replay(capacity=10_000, num_envs=10, window=2), np.arange(10)
    for step in range(500):
        clock = np.full((10, 1), step)
        replay.add(Starts(clock, clock, clock[:, 0], Circumstances(*[clock] * 7)), clock, False, trouble=robots == 3)
    places = replay.windows(np.random.default_rng(0), 4000, hard_share=0.5).begin
    assert (places.robots == 3).mean() == pytest.approx(0.5 + 0.5 / 10, abs=0.03)
    assert 140 < places.steps.min() < 160


def test_collected_windows_hold_no_reset_and_no_push():
    """In free fall, horizontal speed and height change smoothly unless the robot is kicked or put back."""
    config = Config(**TASK).replace(max_height_error=9, push_speed=(3, 3), push_interval=(0.1, 0.3))
    library = Library([Motion(standing(20, height=9))])
    collector = Collector(Ppo, TINY, library, config, seed=0, threads=1, physics_threads=1)
    collector.begin()
    states = collector._windows(500).states
    assert states.shape[1] == 500
    assert (np.diff(states[..., -1], axis=0) < 0).all()
    assert abs(np.diff(states[..., COLUMNS["lin_vel"]], axis=0)).max() < 1.5


def test_actions_that_are_stuck_at_their_bounds_come_back(episodes):
    method, starts = tiny("ppo", episodes.config), arrays_of(episodes)
    imagination, bias = Imagination(method, episodes.library, episodes.config, CPU), method.tracker.biases[-1]
    imagination.begin_stage(method.stages()[0])
    bias.data += 100  # far enough for tanh's slope to be exactly 0
    for _ in range(5):
        imagination.improve(starts, Past(), rate=0.01, discount=0.97)
    assert (bias[:-1] < 99.98).all()  # the last slot is padding


def test_every_imagined_pose_has_a_gradient_when_the_policy_sees_a_noisy_copy(clips):
    episodes = started(clips, sensor_noise=1)
    method = tiny("ppo", episodes.config)
    imagination = Imagination(method, episodes.library, episodes.config, CPU)
    imagination.begin_stage(method.stages()[0])
    starts = to_device(imagination._looking_ahead(arrays_of(episodes), TINY["horizon"]), CPU)
    assert all(robot.pose.links.requires_grad for robot in imagination._roll_out(starts, Past()).robots[1:])


def test_imagined_sensors_have_the_environments_errors(clips):
    episodes = started({"stand": clips["stand"]}, count=400, sensor_noise=1, joint_offset=0.05)
    starts, frames = starts_of(episodes), episodes.library.lookahead(episodes.rows)
    references = [TensorReference(torch.from_numpy(frames(ahead).vector)) for ahead in range(13)]
    senses = Senses(episodes.config, starts)
    view = senses.view(TensorState(starts.states), starts.last_actions, references, drift=None)
    clean = Senses(episodes.config.undisturbed(), starts).observe(view).numpy()
    imagined, real = senses.observe(view).numpy() - clean, episodes.observe(episodes.everyone) - clean
    np.testing.assert_allclose(imagined.std(0), real.std(0), rtol=0.2, atol=1e-5)
    assert np.corrcoef(imagined[:, 6], real[:, 6])[0, 1] > 0.6  # the first encoder's offset is the robot's own


class Spy:
    """A model that keeps what it is given, and answers with the simulator's next state."""

    def __init__(self, extra_inputs, answer):
        self.extra_inputs, self.answer = extra_inputs, answer

    def __call__(self, state, target, extras, ground=None):
        self.target, self.extras, self.ground = target, extras, ground
        return self.answer


def test_the_model_is_given_the_target_that_the_motors_got_on_average(clips):
    episodes = started(clips, action_delay=(0.005, 0.005), joint_offset=0.05, torso_mass=(-3, 6))
    starts, spy = starts_of(episodes), Spy(ExtraInputs(dynamics=True, delay=True), None)
    journey, first = Journey(spy, starts.circumstances, None), torch.from_numpy(episodes.last_target)
    for before, target in (first, first + 1), (first + 1, first - 1):
        journey(None, target)
        np.testing.assert_allclose(spy.target, (before + 3 * target) / 4 - starts.circumstances.joint_offset, atol=1e-6)
    np.testing.assert_array_equal(spy.extras[0], episodes.simulator.dynamics.drawn)


def test_the_model_is_given_the_ground_that_mujoco_has_under_the_soles(clips):
    env = make("Terrain", task=Config(**TASK).task)
    env.reset(seed=3, options={"clip": "turn_walking", "frame": 150})
    episodes, simulator = env.episodes, env.episodes.simulator
    starts, (model, data) = starts_of(episodes), live_data(env)
    soles = [
        f"{side}_{part}_{edge}" for side in ("left", "right") for part in ("heel", "toe") for edge in ("outer", "inner")
    ]
    floor = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_HFIELD)[0]
    places = [data.qpos[:2], *(data.geom(name).xpos[:2] for name in soles)]
    ground = np.array([1 - ray_down(model, data, floor, np.r_[place, 1]) for place in places])
    env.step(np.zeros(29))
    answer = episodes.states.copy()
    answer[:, -1] = simulator.qpos[0, 2] - ground[0]  # a model measures from the ground where the step began
    spy = Spy(ExtraInputs(), torch.from_numpy(answer))
    journey = Journey(spy, starts.circumstances, Ground(simulator.terrain, CPU))
    following = journey(TensorState(starts.states), torch.zeros(1, 29))
    assert np.ptp(ground) > 0.015
    np.testing.assert_allclose(spy.ground[0, :8], ground[1:] - ground[0], atol=5e-3)  # bilinear, against triangles
    np.testing.assert_allclose(following, episodes.states, atol=3e-3)


def ray_down(model, data, geom, origin):
    return mujoco.mj_rayHfield(model, data, geom, origin, np.array([0, 0, -1.0]))


@pytest.mark.parametrize(
    ("name", "told", "guesses"), [("ppo", True, False), ("rma", True, False), ("any2track", False, True)]
)
def test_baselines_imagine_with_the_true_dynamics_and_any2track_with_its_embedding(name, told, guesses, episodes):
    config = episodes.config.replace(torso_mass=(-3, 6), privileged_observations=Config().privileged_observations)
    inputs = ExtraInputs.of(config, tiny(name, config))
    assert (inputs.dynamics, inputs.embedding > 0) == (told, guesses)


def test_a_history_is_held_so_that_it_cannot_tell_how_far_a_window_has_gone(episodes):
    method, starts, heard = tiny("dual-history", episodes.config), starts_of(episodes), []
    method.long.register_forward_pre_hook(lambda _, given: heard.append(given[0].frames()))
    senses, reference = Senses(episodes.config, starts), TensorReference(torch.from_numpy(episodes.library.table[:8]))
    view = senses.view(TensorState(starts.states), torch.zeros(8, 29), [reference], drift=None)
    recall = Recall(method, senses, Past(past := torch.randn(8, 79, 93)))
    assert recall(None, view) is recall(None, view)
    assert len(heard) == 1 and heard[0].equal(past)


def test_init_hands_on_the_world_model_and_the_critic(clips, tmp_path):
    """Whatever the new run's robots are like, both at first predict what they did of the nominal one."""
    sizes = TINY | {"optimizer": "bptt", "warmup_rounds": 1}
    base = RunFolder(train("ppo", clips["walk"], out=tmp_path / "base", steps=2400, **sizes))
    still = sizes | {"warmup_rounds": 9, "model_rate": 1e-9, "env": "Payload"}
    del still["model_widths"], still["critic_widths"]  # these come from the base
    heir = RunFolder(train("dwl", clips["walk"], out=tmp_path / "heir", init=base, steps=1, **still))
    plain = []
    for run, name in (base, "ppo"), (heir, "dwl"):
        config, saved = run.read_plan().config, run.read_arrays(CHECKPOINT)
        learner = Imagination(method := tiny(name, config), Library([clips["walk"]]), config, torch.device("cpu"))
        load_arrays(learner.model.state_dict(prefix="model.") | learner.critic.tensors(), saved)
        critics = [network.to_plain() for network in learner.critic.networks.values()]
        plain.append((learner.model.network.to_plain(), critics, saved["rounds"]))
    (old_model, old_critics, old_rounds), (model, critics, rounds) = plain
    features, known = (np.random.default_rng(0).normal(0, 0.1, (5, len(each.bypass))) for each in (model, critics[0]))
    np.testing.assert_allclose(model(features), old_model(features[:, : len(old_model.bypass)]), atol=1e-3)
    nominal = known.copy()
    nominal[:, method.layout.observations.size :][:, method.layout.columns("dynamics")] = NOMINAL_DYNAMICS
    for critic, old_critic in zip(critics, old_critics, strict=True):
        np.testing.assert_allclose(critic(known), old_critic(nominal), atol=1e-3)
    assert rounds == old_rounds + 1


@pytest.mark.parametrize("term", ["torque", "body_rotation", "body_linear_velocity"])
def test_a_reward_that_imagination_cannot_compute_is_refused(tmp_path, term):
    with pytest.raises(ValueError, match=f"cannot differentiate '{term}'"):
        train("bptt", out=tmp_path / "run", rewards={**TASK["rewards"], term: Reward(weight=-1)}, **TINY)
    assert not (tmp_path / "run").exists()


@needs_shared
def test_an_outside_referee_agrees_with_our_evaluation(trained_run, clips, monkeypatch):
    """On one clip, so young a policy may stumble in either simulator. Over all of them, neither may flatter it."""
    monkeypatch.syspath_prepend(SHARED / "tools")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # the referee sets it, which must not outlast this test
    referee, ratios = import_module("referee"), []
    for name, clip in clips.items():
        trial = referee.Trial(name, clip.qpos.copy(), len(clip) - 1, seed=0)
        theirs = referee.summarise([referee.run_trial(str(trained_run), "none", trial)])
        ours = evaluate(load_policy(trained_run), clip, trials=1)
        if ours.sr == theirs["sr"] == 100:
            ratios.append(ours.mpjpe / theirs["mpjpe"])
    assert len(ratios) >= 7
    assert np.median(ratios) == pytest.approx(1, abs=0.1)
