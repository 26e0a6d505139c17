"""Loading a trained policy."""

import os
from pathlib import Path
from typing import Any

from any2track_algos.common.run_folder import RunFolder
from any2track_algos.deploy.onnx_policy import SUFFIX, OnnxPolicy
from any2track_algos.plugins import find_algorithm
from any2track_envs.config import Task
from any2track_envs.player import check_policy


class TrainedPolicy:
    """Stands for the `policy` that an algorithm loaded, and knows the `task` that it was trained on."""

    def __init__(self, policy: Any, task: Task) -> None:
        self.policy, self.task = policy, task

    def __call__(self, observations: Any) -> Any:
        if not callable(self.policy):
            raise TypeError("this policy has a memory: call actions, state = policy.predict(obs, state, episode_start)")
        return self.policy(observations)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "policy"), name)


def load_policy(run: str | os.PathLike[str], *, oracle: bool = False) -> TrainedPolicy:
    """The policy in a run folder or an exported file, or a shipped one, as `evaluate` takes it, with its `task`.

    With `oracle`, it is the policy of the stage that reads privileged values, such as RMA's first.
    """
    if (path := Path(run).expanduser()).suffix.lower() == SUFFIX and not path.is_dir():
        if oracle:
            raise ValueError(f"{path} has no oracle: an exported policy never has")
        exported = OnnxPolicy.read(path)
        return TrainedPolicy(exported, exported.task)
    folder = RunFolder.find(run)
    plan = folder.read_plan()
    found = find_algorithm(plan.method, plan.settings.get("optimizer"), may_import=False)
    algorithm = found(found.Settings(**plan.settings))
    policy = algorithm.load_oracle(folder) if oracle else algorithm.load(folder)
    check_policy(policy)
    return TrainedPolicy(policy, plan.config.task)
