"""What a run takes over from the one that `init` names, besides its tracker.

Climbing a young world model and critic, a trained tracker would lose more than a short run wins back.
"""

import copy
from typing import Any

from torch import nn

from any2track_algos.common.layout import Layout
from any2track_algos.common.run_folder import CHECKPOINT, Arrays, RunFolder
from any2track_algos.common.tensors import load_arrays
from any2track_algos.optimizers.bptt.critic import Critic
from any2track_algos.optimizers.bptt.world_model import ExtraInputs, WorldModel
from any2track_envs.config import Config
from any2track_envs.world.disturbances import NOMINAL_DYNAMICS


class Inheritance:
    """Only a run of bptt on the nominal robot leaves one, and only networks of the same sizes are taken."""

    def __init__(self, settings: Any) -> None:
        self._run, self._model = RunFolder(settings.init), WorldModel(settings.model_widths, ExtraInputs())
        self._saved: Arrays = self._run.read_arrays(CHECKPOINT) if self._run.has(CHECKPOINT) else {}
        self.exists = self._load(self._model, "model.")
        self.rounds = int(self._saved["rounds"]) if self.exists else 0

    def give_model(self, model: WorldModel) -> None:
        model.network.load_plain(self._model.network.to_plain().widened(model.network.inputs.size))

    def give_critic(self, critic: Critic, layout: Layout, config: Config) -> None:
        if self._run.read_plan().config.privileged_observations != config.privileged_observations:
            return
        for name, network in critic.networks.items():
            if not self._load(old := copy.deepcopy(network), f"{name}."):
                continue
            plain = old.to_plain()
            if "dynamics" in layout.privileged_terms:  # weights on inputs that never varied have drifted
                columns, first = layout.columns("dynamics"), layout.observations.size
                plain.hold(slice(first + columns.start, first + columns.stop), NOMINAL_DYNAMICS)
            network.load_plain(plain)

    def _load(self, network: nn.Module, prefix: str) -> bool:
        try:
            load_arrays(network.state_dict(prefix=prefix), self._saved)
        except ValueError:
            return False
        return True
