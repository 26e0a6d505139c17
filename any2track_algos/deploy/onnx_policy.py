"""An exported policy at work, without torch."""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt

from any2track_algos.common.mlp_policy import as_observations
from any2track_envs.config import Task
from any2track_envs.robot import CONTROL_HZ, JOINT_NAMES, KD, KP, TORQUE_LIMIT
from any2track_envs.validation import Settings, within

SUFFIX, METADATA_KEY = ".onnx", "any2track"
INPUTS, OUTPUTS = ("observation", "state"), ("action", "next_state")
_MAX_FILE_BYTES = 2**30


class Metadata(Settings):
    """All that a runtime needs besides the graph."""

    format: Literal[1] = 1
    task: Task
    control_hz: PositiveInt = CONTROL_HZ
    joint_names: tuple[str, ...] = JOINT_NAMES
    kp: tuple[float, ...] = tuple(KP.tolist())
    kd: tuple[float, ...] = tuple(KD.tolist())
    torque_limit: tuple[float, ...] = tuple(TORQUE_LIMIT.tolist())


class OnnxPolicy:
    def __init__(self, content: bytes) -> None:
        """From bytes, so that a graph cannot make the runtime open other files."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # it has a class for each of its status codes
            raise ValueError(f"damaged ONNX file: {str(error)[:200]}") from None
        if METADATA_KEY not in (stored := self._session.get_modelmeta().custom_metadata_map):
            raise ValueError("it was not written by `any2track export`, so it does not say what its inputs are")
        metadata = Metadata(**json.loads(stored[METADATA_KEY]))
        if metadata != Metadata(task=metadata.task):
            raise ValueError("its joints, gains or rate are not those of this release's robot")
        self.task = metadata.task
        self._size, self._state_size = (port.shape[1] for port in self._session.get_inputs())

    @classmethod
    def read(cls, path: Path) -> "OnnxPolicy":
        with within(path):
            if path.stat().st_size > _MAX_FILE_BYTES:
                raise ValueError("larger than the limit of 1 GiB")
            return cls(path.read_bytes())

    def predict(self, observations: Any, state: Any = None, episode_start: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The graph takes one robot at a time."""
        given = as_observations(observations, self._size)
        rows = given.reshape(-1, 1, self._size)
        if state is None:
            state = np.zeros((len(rows), self._state_size), np.float32)
        elif episode_start is not None and np.count_nonzero(episode_start):
            state = np.where(np.reshape(episode_start, (-1, 1)), 0, state)
        steps = [
            self._session.run(None, dict(zip(INPUTS, pair, strict=True)))
            for pair in zip(rows, state[:, None], strict=True)
        ]
        actions, states = (np.concatenate(parts) for parts in zip(*steps, strict=True))
        return actions.reshape(*given.shape[:-1], -1), states
