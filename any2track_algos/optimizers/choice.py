"""The optimizers by name, and the settings of a method under each."""

from typing import Any

from pydantic import Field, create_model

from any2track_algos.common.settings import MethodSettings
from any2track_algos.optimizers.bptt.settings import BpttSettings
from any2track_algos.optimizers.ppo.settings import PpoSettings
from any2track_envs.validation import check_names

OPTIMIZERS: dict[str, Any] = {"ppo": PpoSettings, "bptt": BpttSettings}


def settings_class(method: Any, optimizer: str) -> Any:
    """A field of the method's overrides the optimizer's of the same name, on a GPU too."""
    check_names("optimizer", [optimizer], OPTIMIZERS)
    known = [name for settings in OPTIMIZERS.values() for name in settings.model_fields]
    check_names("setting in optimizer_defaults", method.optimizer_defaults, known)
    fields, changed = OPTIMIZERS[optimizer].model_fields, dict[str, Any]()
    for name in fields.keys() & method.optimizer_defaults.keys():
        default = Field(method.optimizer_defaults[name], description=fields[name].description)
        changed[name] = fields[name].rebuild_annotation(), default
    made = create_model("Settings", __base__=(method.Settings, OPTIMIZERS[optimizer]), __module__=__name__, **changed)
    plain, own = MethodSettings.model_fields | fields, made.model_fields
    made.on_gpu = {name: size for name, size in made.on_gpu.items() if own[name].default == plain[name].default}
    return made
