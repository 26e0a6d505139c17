"""A plug-in that costs nothing to train. Tests copy it to their own folder, and steer it through files there."""

import os
import time
from pathlib import Path

import numpy as np

from any2track_algos import Algorithm


class Lean(Algorithm):
    """Always puts out the same action."""

    class Settings(Algorithm.Settings):
        num_envs: int = 2
        lean: float = 0.0
        fault: str = ""
        diary: str = ""  # a folder: each start is logged there, and training pauses halfway while it holds `pause`

    resumes = True

    def train(self, envs, budget, run_folder):
        settings, diary = self.settings, Path(self.settings.diary)
        if settings.fault == "raise":
            raise RuntimeError("<b>it broke</b>")
        if settings.fault == "crash":
            os._exit(7)
        if settings.diary:
            with (diary / "starts").open("a") as file:
                print(budget.steps, os.getpid(), os.environ.get("TEST_NODE"), run_folder.path, file=file)
        while not budget.over:
            envs.step(np.zeros(envs.action_space.shape))
            run_folder.write_arrays("policy.safetensors", {"lean": np.array(settings.lean + 0.01 * run_folder.seed)})
            run_folder.write_arrays("checkpoint.safetensors", {"seconds": budget.seconds, "steps": budget.steps})
            while settings.diary and budget.spent >= 0.5 and (diary / "pause").exists():
                (diary / f"paused-{os.getpid()}").touch()
                time.sleep(0.05)

    def load(self, run_folder):
        lean = run_folder.read_arrays("policy.safetensors")["lean"]
        return lambda observations: np.full((len(observations), 29), lean)
