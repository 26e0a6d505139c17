"""Writing a trained policy as one ONNX file."""

import logging
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from any2track_algos.common.dense import DenseMlp
from any2track_algos.common.layout import Layout
from any2track_algos.common.mlp_policy import Mlp, MlpPolicy
from any2track_algos.common.storage import replace_file
from any2track_algos.deploy.controller import load_deployable
from any2track_algos.deploy.onnx_policy import INPUTS, METADATA_KEY, OUTPUTS, SUFFIX, Metadata, OnnxPolicy
from any2track_algos.trained import TrainedPolicy
from any2track_envs.env import TrackingEnv
from any2track_envs.player import Player

_TOLERANCE = 1e-4  # rad
_TRIAL_STEPS = 100  # more than a history holds


def export(policy: str | os.PathLike[str], path: str | os.PathLike[str]) -> float:
    """Write `policy` to `path`, if it then acts the same. Returns its PD targets' largest difference, in rad."""
    if (path := Path(path).expanduser()).suffix.lower() != SUFFIX:
        raise ValueError(f"an exported policy's name ends in {SUFFIX}, got {path}")
    source = load_deployable(policy)
    if isinstance(source.policy, MlpPolicy):
        module: Any = _Memoryless(source.policy.network)
    elif hasattr(source, "to_module"):
        module = source.to_module()
    else:
        raise ValueError(f"{policy} cannot be exported: its policy has no to_module()")
    model = _graph(module.eval(), Layout.of(source.task).size)
    model.metadata_props.add(key=METADATA_KEY, value=Metadata(task=source.task).model_dump_json())
    content = model.SerializeToString()
    if not (difference := _largest_difference(source, OnnxPolicy(content))) <= _TOLERANCE:
        raise ValueError(
            f"the export is {difference:.2g} rad from its source; does the method keep state or draw at random?"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, content)
    return difference


class _Memoryless(torch.nn.Module):
    state_size = 1  # unused, so that every file is called in the same way

    def __init__(self, plain: Mlp) -> None:
        super().__init__()
        self.network = DenseMlp(len(plain.bypass), [len(bias) for bias in plain.biases[:-1]], len(plain.biases[-1]))
        self.network.load_plain(plain)

    def forward(self, observation: torch.Tensor, state: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.network(observation).tanh(), state.clone()


def _graph(module: Any, size: int) -> Any:
    inputs = torch.zeros(1, size), torch.zeros(1, module.state_size)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):  # they are about the exporter's own insides
        try:
            program = torch.onnx.export(module, inputs, input_names=INPUTS, output_names=OUTPUTS, verbose=False)
        except torch.onnx.OnnxExporterError as error:
            raise ValueError(f"torch cannot export this policy: {str(error.__cause__).splitlines()[0]}") from error
    assert program
    model = program.model_proto
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]  # stack traces, with this machine's paths
    return model


def _largest_difference(source: TrainedPolicy, exported: OnnxPolicy) -> float:
    env, players = TrackingEnv(task=source.task, sensor_noise=1), (Player(source), Player(exported))
    observation, differences = env.reset(seed=0, options={"clip": "walk", "frame": 0})[0], []
    for _ in range(_TRIAL_STEPS):
        theirs, ours = (act(observation[None])[0] for act in players)
        differences.append(abs(theirs - ours) * source.task.action_scale)
        observation, _, fell, *_ = env.step(theirs)
        observation = env.reset()[0] if fell else observation
    return float(np.max(differences))
