import pytest
from hypothesis import settings

from any2track_algos import export, train
from any2track_envs import load_motions
from tests.helpers import TINY

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def quick_starts():
    """`bptt`'s second process and its long refill take longer than most runs here. Commands still have them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("any2track_algos.optimizers.bptt.learner.usable_cores", lambda: 1)
        patch.setattr("any2track_algos.optimizers.bptt.collector._REFILL_STEPS", 96)
        yield


@pytest.fixture(scope="session")
def clips():
    return {motion.name: motion for motion in load_motions()}


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run that has barely trained. Tests must not change it."""
    return train("bptt", out=tmp_path_factory.mktemp("runs") / "tiny", steps=2400, **TINY)


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """The shipped policy, as ONNX."""
    export("any2track-lafan1", path := tmp_path_factory.mktemp("exported") / "policy.onnx")
    return path


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """A run that has learned the built-in clips."""
    return train("bptt", out=tmp_path_factory.mktemp("runs") / "trained", steps=160_000, device="cpu")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture, or a runner's claims on the cores, go to one worker."""
    for item in items:
        group = "matrix" if item.path.parent.name == "matrix" else item.path.stem
        item.add_marker(pytest.mark.xdist_group("trained" if "trained_run" in item.fixturenames else group))
