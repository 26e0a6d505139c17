import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from any2track_envs import Config, Motion, robot
from any2track_envs.world import scene
from any2track_envs.world.terrain import CELL, PERIOD, Terrain
from tests.helpers import forward, live_data, lying, make, make_vec, standing, turned

STILL = np.zeros(29, np.float32)
NEVER_ENDS = {"max_height_error": 1e3, "max_link_error": 1e3}


@pytest.fixture(scope="module")
def terrain():
    return Terrain(Config(terrain_height=0.3))


def add_floor(spec):
    for geom in spec.geoms:
        geom.contype = 1 if geom.name.endswith("_foot") else 3  # the soles meet the floor for the insteps
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    spec.worldbody.add_geom(type=plane, size=[0, 0, 1], priority=1, friction=[0.6, 0, 0], contype=0, conaffinity=2)


def test_stepping_is_the_pd_law_in_plain_mujoco():
    env, action = make(substeps=10), np.linspace(-0.4, 0.4, 29)
    env.reset(options={"clip": "walk", "frame": 100})
    spec = robot.load_spec()  # with MuJoCo's own search for contacts, and torques applied by hand
    add_floor(spec)
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
    model, simulator = spec.compile(), env.episodes.simulator
    data = forward(simulator.qpos[0], simulator.qvel[0], model)
    for _ in range(5):
        env.step(action)
        for _ in range(10):
            torque = robot.KP * (env.episodes.last_target[0] - data.qpos[7:]) - robot.KD * data.qvel[6:]
            data.qfrc_applied[6:] = np.clip(torque, -robot.TORQUE_LIMIT, robot.TORQUE_LIMIT)
            mujoco.mj_step(model, data)
    np.testing.assert_allclose(simulator.qpos[0], data.qpos, atol=0.02)


def test_terrain_has_the_papers_spread_and_slope(terrain):
    slope = np.degrees(np.arctan(np.hypot(*np.gradient(terrain.heights, CELL))))
    assert terrain.heights.std() == pytest.approx(0.026, abs=0.001)
    assert 8 <= slope.mean() <= 9
    assert abs(terrain.heights).max() <= 0.15


def test_a_sphere_rests_at_the_looked_up_height_on_the_highest_and_lowest_cells(terrain):
    model = scene.build_model(Config(), terrain)
    data, ground = forward(standing(1, height=5)[0], model=model), model.geom("ground").id
    for cell in (terrain.heights.argmax(), terrain.heights.argmin(), 12345):
        xy = np.array(np.unravel_index(cell, terrain.heights.shape))[::-1] * CELL - terrain.half_width
        drop = mujoco.mj_rayHfield(model, data, ground, np.r_[xy + 1e-5, 1], np.array([0, 0, -1.0]))
        assert terrain.height_at(xy[None])[0] == pytest.approx(1 - drop, abs=1e-4)
        qpos = standing(1)[0]
        qpos[3:7] = 0, 1, 0, 0  # upside down, on the sphere of its head
        qpos[:3] += np.r_[xy, 1 - drop + 0.062 - 0.001] - forward(qpos).geom("head").xpos
        assert -0.008 < forward(qpos, model=model).contact.dist.min() <= -0.001 + 1e-5


@pytest.mark.parametrize("motion", [Motion(standing(101)), lying()], ids=["standing", "lying"])
def test_a_flat_height_field_holds_the_robot_as_the_plane_does(motion):
    def settle(**ground):
        env = make(motions=motion, **ground)
        env.reset(seed=0, options={"frame": 0})
        for _ in range(20):
            env.step(STILL)
        return env.episodes.simulator.qpos[0, 2]

    assert settle(terrain_height=1e-4) == pytest.approx(settle(), abs=0.005)


@pytest.mark.parametrize("name", ["Tracking", "Terrain"])
def test_no_reset_starts_more_than_5_mm_deep(name, clips):
    sunk = Motion(lying().qpos - 0.15 * np.eye(36)[2])
    envs = make_vec(120, name, motions=[clips["kick"], sunk])
    envs.reset(seed=0)
    depths = [-live_data(envs, i)[1].contact.dist.min(initial=1) for i in range(120)]
    assert max(depths) <= 0.005
    assert np.median(depths) > -0.02  # and they are not simply dropped from above


def test_each_episode_meets_new_ground_and_none_walks_off_the_map(terrain):
    env = make("Terrain", motions=Motion(standing(500)), **NEVER_ENDS)
    simulator, places = env.episodes.simulator, set()
    for seed in range(5):
        env.reset(seed=seed, options={"frame": 0})
        places.add(tuple(simulator.qpos[0, :2]))
    assert len(places) == 5
    simulator.qpos[0, 2], simulator.qvel[0, 0] = 30, 50
    for _ in range(50):
        env.step(STILL)
    assert abs(simulator.qpos[0, 0]) <= PERIOD / 2
    assert simulator.qpos[0, 0] - simulator.origin[0, 0] == pytest.approx(50, abs=0.1)
    edge = np.array([[-PERIOD / 2 + 0.3, 1.0]])
    assert terrain.height_at(edge) == pytest.approx(terrain.height_at(edge + np.array([PERIOD, 0])))


def test_floor_friction_reaches_both_feet():
    env, seen = make(motions=Motion(standing(height=0.77)), floor_friction=(0.3, 2.0)), []
    for seed in range(40):
        env.reset(seed=seed)
        model, data = live_data(env)
        assert {model.geom(i).name.split("_")[0] for i in data.contact.geom.ravel()} == {"ground", "left", "right"}
        (friction,) = set(data.contact.friction[:, :2].ravel())
        seen.append(friction)
    assert 0.3 <= min(seen) < 0.5 and 1.8 < max(seen) <= 2.0


def test_body_changes_cover_table_iii_and_do_not_compound():
    env, nominal, draws = make("Payload"), robot.MODEL, []
    for seed in range(100):
        env.reset(seed=seed)
        model = live_data(env)[0]
        torso, plain = model.body("torso_link"), nominal.body("torso_link")
        factors = model.dof_frictionloss[6] / 0.2, model.dof_armature[6] / nominal.dof_armature[6]
        draws.append([*(torso.mass - plain.mass), *(torso.ipos - plain.ipos), *factors])
    low, high = np.array([-3, -0.15, -0.15, -0.15, 0.5, 1]), np.array([6, 0.15, 0.15, 0.15, 2, 1.05])
    shares = (np.array(draws) - low) / (high - low)
    assert ((shares >= 0) & (shares <= 1)).all()
    assert (np.ptp(shares, axis=0) > 0.85).all()


def test_a_heavier_torso_moves_as_in_a_recompiled_model():
    env = make(torso_mass=(5, 5))
    env.reset(options={"clip": "walk", "frame": 100})
    model, data = live_data(env)
    spec = robot.load_spec()
    torso = spec.body("torso_link")
    torso.fullinertia, torso.mass = torso.fullinertia * (1 + 5 / torso.mass), torso.mass + 5
    add_floor(spec)
    recompiled = spec.compile()
    for candidate in (model, recompiled):
        candidate.opt.timestep = 0.002
    qpos = data.qpos - 0.002 * np.eye(36)[2]
    np.testing.assert_allclose(model.body_invweight0, recompiled.body_invweight0, rtol=1e-5)
    np.testing.assert_allclose(
        forward(qpos, data.qvel, model).qacc, forward(qpos, data.qvel, recompiled).qacc, atol=0.01
    )


def test_pushes_are_horizontal_kicks_of_table_iiis_size_and_spacing():
    envs = make_vec(20, "Push", motions=Motion(standing(1001, height=9)), substeps=1, **NEVER_ENDS)
    envs.reset(seed=0, options={"frame": 0})
    simulator, velocities = envs.episodes.simulator, []
    simulator.batch.expand("opt.gravity")[:] = 0
    for _ in range(1000):
        envs.step(np.zeros((20, 29)))
        velocities.append(simulator.qvel[:, :3].copy())
    kicks = np.diff(velocities, axis=0)
    assert abs(kicks[:, :, 2]).max() < 1e-4
    for sizes in np.linalg.norm(kicks, axis=-1).T:
        steps = np.flatnonzero(sizes > 1e-3)
        gaps = np.diff(steps + 2, prepend=0)
        assert len(steps) and ((gaps >= 250) & (gaps <= 500)).all()
        assert ((sizes[steps] >= 0.1) & (sizes[steps] <= 1)).all()


def test_noise_and_offsets_reach_the_policy_and_not_the_truth():
    terms = {"observations": ["joint_position"], "privileged": True, "motions": Motion(standing(2))}
    clean = make_vec(200, **terms).reset(seed=0)[0]
    for setting, width in (({"sensor_noise": 1}, 0.03), ({"joint_offset": 0.05}, 0.05)):
        seen = make_vec(200, **terms, **setting).reset(seed=0)[0]
        assert abs(seen["policy"] - clean["policy"]).max() == pytest.approx(width, rel=0.01)
        np.testing.assert_array_equal(seen["privileged"], clean["privileged"])


@pytest.mark.parametrize("late_substeps", [1, 4])
def test_a_delayed_target_arrives_late(late_substeps):
    env = make(motions=Motion(standing()), action_delay=(0.005 * late_substeps,) * 2)
    env.reset(options={"frame": 0})
    model, data = live_data(env)
    for action in (STILL + 0.3, STILL - 0.2):
        env.step(action)
        for substep in range(4):
            if substep == late_substeps:
                data.ctrl[:] = env.episodes.last_target[0]
            mujoco.mj_step(model, data)
        data.ctrl[:] = env.episodes.last_target[0]
    np.testing.assert_allclose(env.episodes.simulator.qpos[0], data.qpos, atol=1e-6)


def test_a_payload_adds_its_mass_behind_the_torso():
    env = make(payload=5, motions=Motion(standing()))
    env.reset(seed=0)
    model, data = live_data(env)
    assert model.body_mass.sum() == pytest.approx(robot.MODEL.body_mass.sum() + 5)
    assert data.subtree_com[1, 0] < forward(data.qpos).subtree_com[1, 0] - 0.01


def test_a_rope_catches_a_fall():
    leaning = Motion(turned(standing(201), Rotation.from_euler("y", 10, degrees=True)))

    def final_height(**rope):
        env = make("Terrain", motions=leaning, **NEVER_ENDS, **rope)
        env.reset(seed=0, options={"frame": 0})
        return [env.step(STILL) for _ in range(150)][-1][4]["height_error"]

    assert final_height(rope_length=1.0) < 0.25 < 0.5 < final_height()


def test_spared_episodes_get_the_nominal_robot_and_world_each_by_its_own_draw():
    envs = make_vec(300, "All", spared=0.4)
    envs.reset(seed=0)
    world, nominal = envs.episodes.simulator, make().episodes.simulator.dynamics.drawn[0]
    floor, body = world.dynamics.drawn[:, 0] == nominal[0], (world.dynamics.drawn == nominal)[:, 1:].all(axis=1)
    exact = (envs.episodes.observe(np.arange(300))[:, 3:6] == envs.episodes.states[:, :3]).all(axis=1)
    spared = np.array([floor, body, exact, world.delay[:, 0] == 0])
    np.testing.assert_allclose(spared.mean(axis=1), 0.4, atol=0.1)
    np.testing.assert_allclose(np.corrcoef(spared), np.eye(4), atol=0.2)
    np.testing.assert_allclose(world.batch.expand("body_mass")[body].sum(axis=1), robot.MODEL.body_mass.sum())
    assert 0.15 < np.mean(world.terrain.heights == 0) < 0.4  # rough patches fade into their flat neighbours
