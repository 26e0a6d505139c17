"""Training on a GPU. Without one, a few of these run on a stand-in."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from any2track_algos import load_policy, train
from any2track_algos.common.graphs import Graphed
from any2track_algos.common.run_folder import CHECKPOINT, RunFolder
from any2track_algos.common.soap import Soap
from any2track_algos.optimizers.bptt.imagination import Imagination
from any2track_algos.optimizers.bptt.senses import Past
from any2track_envs import evaluate
from tests.algos.stand_in import stand_in
from tests.algos.test_bptt import arrays_of, started, tiny
from tests.algos.test_team import assert_ranks_agree, torchrun
from tests.helpers import HISTORY_METHODS, TINY, TINY_PPO

HAS_GPU = torch.cuda.is_available()
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
pytestmark = pytest.mark.filterwarnings("error:.*waits for the GPU")
DEVICES = torch.device("cpu"), torch.device("cuda", 0)
SIZES = {
    "ppo": TINY_PPO | {"critic_rounds": 1, "steps": 1500},
    "bptt": TINY | {"steps": 4400, "collect_steps": 8, "horizon": 2},
}
STUDENTS = ["anytracker", "omnih2o", "exbody2"]
CASES = [(name, optimizer) for name in ["ppo", "teacher", *HISTORY_METHODS, *STUDENTS] for optimizer in SIZES]
CASES += [("recurrent-ppo", "ppo")]
ALWAYS = [("ppo", "ppo"), ("any2track-no-adapter", "bptt")]


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    with nullcontext() if HAS_GPU else stand_in(monkeypatch):
        yield


@pytest.mark.parametrize(
    ("name", "optimizer"), [pytest.param(*case, marks=[] if case in ALWAYS else needs_gpu) for case in CASES]
)
def test_a_method_trains_there_and_goes_on_without_it(name, optimizer, clips, tmp_path):
    settings = SIZES[optimizer] | {"device": "cuda", "optimizer": optimizer, "terrain_shape": "boards"}
    if name == "recurrent-ppo":
        del settings["optimizer"], settings["critic_rounds"]
    run = RunFolder(train(name, clips["walk"], out=tmp_path, env="All", **settings))
    saved = run.read_arrays(CHECKPOINT)
    assert all(np.isfinite(array).all() for array in saved.values())
    assert evaluate(load_policy(run), clips["walk"], trials=1).mpjpe > 0
    if name in ("ppo", "any2track"):
        train(name, clips["walk"], out=run, resume=True, device="cpu", steps=int(saved["steps"]) + 100)
        assert run.read_arrays(CHECKPOINT)["steps"] > saved["steps"]


def test_replayed_gradients_are_the_cpus(clips):
    """Each call has other starts and another discount, which a graph that kept the first ones would miss."""
    episodes, found = started(clips, count=64, terrain_height=0.1, terrain_shape="boards"), []
    episodes.config = episodes.config.replace(sensor_noise=0)
    for device in DEVICES:
        torch.manual_seed(0)
        method = tiny("ppo", episodes.config).to(device)
        method.settings = method.settings.replace(imagination_noise=0)
        imagination = Imagination(method, episodes.library, episodes.config, device)
        imagination.begin_stage(method.stages()[0])
        for call in range(6):
            episodes.reset(episodes.everyone, np.random.default_rng(call))
            gradients, _ = imagination._gradients(imagination._looking_ahead(arrays_of(episodes), 4), Past(), call / 6)
            found.append(torch.cat([part.flatten() for part in gradients["actor"]]).cpu())
    assert imagination._gradients._graph
    for exact, replayed in zip(found[:6], found[6:], strict=True):
        assert (replayed - exact).norm() < 0.02 * exact.norm()


def test_soap_descends_as_on_the_cpu():
    torch.manual_seed(0)
    x, y, losses = torch.randn(200, 16), torch.randn(200, 16), []
    for device in DEVICES:
        soap = Soap([weights := torch.zeros(16, 16, device=device, requires_grad=True)], momentum=0.9)
        for rate in np.linspace(0.01, 0, 30):
            soap.minimise(loss := (x.to(device) @ weights - (x + y).to(device)).square().mean(), rate)
        losses.append(loss.item())
    assert losses[1] == pytest.approx(losses[0], rel=0.01) and losses[0] < 1.9


@needs_gpu
def test_a_function_that_cannot_be_recorded_still_works():
    double = Graphed(lambda values: values * values[0].item(), DEVICES[1])
    with pytest.warns(match="waits for the GPU") as heard:
        assert [double(np.array([i], "f")).item() for i in range(5)] == [0, 1, 4, 9, 16]
    assert heard[0].filename == __file__


@needs_gpu
def test_two_ranks_agree(tmp_path):
    assert_ranks_agree(tmp_path, torchrun(tmp_path, "bptt", SIZES["bptt"] | {"device": "cuda"}), TINY["num_envs"])
