"""Choosing a device, and the code that only a GPU runs, against the CPU's."""

import numpy as np
import pytest
import torch

from any2track_algos import train
from any2track_algos.common.course import Course
from any2track_algos.common.history import HISTORY_STEPS
from any2track_algos.method import Method
from any2track_algos.optimizers.bptt.imagination import Imagination
from any2track_algos.optimizers.bptt.senses import Past
from any2track_algos.optimizers.bptt.tensor_kinematics import InTorch, pose_of
from any2track_algos.optimizers.choice import settings_class
from any2track_algos.planning import choose_settings, plan_run
from any2track_algos.plugins import find_algorithm
from any2track_envs.core import Episodes
from any2track_envs.motion.library import Library
from any2track_envs.task.observations import OBSERVATIONS, PRIVILEGED_OBSERVATIONS
from tests.algos.test_bptt import arrays_of
from tests.algos.test_networks import random_network
from tests.helpers import TINY


def test_the_gpus_kinematics_and_their_gradient_are_the_compiled_ones():
    torch.manual_seed(0)
    inputs = torch.randn(16, 29, requires_grad=True), torch.randn(16, 3, requires_grad=True)
    pulls, results = (torch.randn(16, 30, 3), torch.randn(16, 21)), []
    for pose in pose_of(*inputs), InTorch.apply(*inputs):
        results.append([*pose, *torch.autograd.grad(pose[::2], inputs, pulls)])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


def test_the_gpus_network_and_its_gradient_are_the_compiled_ones():
    network, x = random_network(0)
    nudge, results = torch.randn(len(x), 2 * len(network.biases[0]), requires_grad=True), []
    for run in network.forward, network._unfolded_pass:
        outputs = run(x, nudge, network.layers)
        results.append([outputs, *torch.autograd.grad(outputs.square().sum(), [nudge, *network.layers])])
    for ours, theirs in zip(*results, strict=True):
        assert (ours - theirs).norm() < 1e-5 * theirs.norm()


@pytest.mark.parametrize("name", ["rma", "dual-history", "any2track", "teacher"])
def test_imagination_leaves_no_tensor_on_the_cpu_and_reads_none(name, clips, monkeypatch):
    """On the meta device either is an error, and either would keep a GPU from recording the update."""
    monkeypatch.setattr("torch.__future__._swap_module_params_on_conversion", True)  # as a move to a GPU does
    found, meta = find_algorithm(name, "bptt"), torch.device("meta")
    rewards = {
        key: term for other in ("omnih2o", "exbody2") for key, term in find_algorithm(other).config["rewards"].items()
    }
    terms = {"observations": [term for term in OBSERVATIONS if term != "history_frame"], "rewards": rewards}
    terms |= {"privileged_observations": list(PRIVILEGED_OBSERVATIONS), "terrain_shape": "boards"}
    config, settings = choose_settings(found, "All", TINY | {"horizon": 2} | terms)
    method, episodes = found.method.for_task(config, settings).to(meta), Episodes(Library([clips["walk"]]), config, 4)
    episodes.reset(episodes.everyone, np.random.default_rng(0))
    imagination, course = Imagination(method, episodes.library, config, meta), Course(method, True, True)
    course.enter(len(method.stages()) - 1 if name == "any2track" else 0)
    imagination.begin_stage(course.stage)
    past = Past(torch.zeros(4, HISTORY_STEPS, method.layout.frame) if method.has_history else None)
    assert imagination.improve(arrays_of(episodes), past, 0.01, 0.9)["imagined_reward"].is_meta


def test_a_gpu_is_the_default_with_larger_sizes_and_a_run_may_leave_it(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    on_gpu, on_cpu = (plan_run("bptt", None, {"num_envs": 32} | given, None)[0] for given in ({}, {"device": "cpu"}))
    assert (on_gpu.settings["device"], on_gpu.settings["num_envs"]) == ("cuda", 32)
    assert on_gpu.settings["policy_batch"] > on_cpu.settings["policy_batch"]
    assert plan_run("bptt", None, {}, on_cpu)[0] == on_cpu
    assert plan_run("bptt", None, {"device": "cpu"}, on_gpu)[0].settings == on_gpu.settings | {"device": "cpu"}


def test_a_methods_own_defaults_hold_on_a_gpu():
    class Narrow(Method):
        class Settings(Method.Settings):
            policy_widths: tuple[int, ...] = (8,)

        optimizer_defaults = {"policy_batch": 4}  # noqa: RUF012

    sizes = settings_class(Narrow, "bptt").on_gpu
    assert "num_envs" in sizes and not sizes.keys() & {"policy_widths", "policy_batch"}


def test_a_default_for_one_optimizer_leaves_the_other_alone():
    class Gentle(Method):
        optimizer_defaults = {"discount": 0.5, "bptt": {"policy_rate": 0.125}}  # noqa: RUF012

    bptt, ppo, usual = (
        settings_class(Gentle, "bptt")(),
        settings_class(Gentle, "ppo")(),
        settings_class(Method, "ppo")(),
    )
    assert (bptt.discount, bptt.policy_rate) == (0.5, 0.125)
    assert (ppo.discount, ppo.policy_rate) == (0.5, usual.policy_rate)
    Gentle.optimizer_defaults = {"bptt": {"epochs": 1}}
    with pytest.raises(ValueError, match=r"setting of bptt.*epochs"):
        settings_class(Gentle, "bptt")


def test_a_missing_gpu_is_named_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(ValueError, match="finds no GPU"):
        train("ppo", out=tmp_path / "run", device="cuda")
    assert not (tmp_path / "run").exists()
