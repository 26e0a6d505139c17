"""The optimizers by name, and the settings of a method under each."""

from typing import Any

from any2track_algos.optimizers.bptt.settings import BpttSettings
from any2track_algos.optimizers.ppo.settings import PpoSettings
from any2track_envs.validation import check_names

OPTIMIZERS = {"ppo": PpoSettings, "bptt": BpttSettings}


def settings_class(method: Any, optimizer: str) -> Any:
    """A field of the method's overrides the optimizer's of the same name."""
    check_names("optimizer", [optimizer], OPTIMIZERS)
    return type("Settings", (method.Settings, OPTIMIZERS[optimizer]), {"__module__": __name__})
