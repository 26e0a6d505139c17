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
    fields, changed = OPTIMIZERS[optimizer].model_fields, dict[str, Any]()
    for name, value in _own_defaults(method, optimizer).items():
        changed[name] = fields[name].rebuild_annotation(), Field(value, description=fields[name].description)
    made = create_model("Settings", __base__=(method.Settings, OPTIMIZERS[optimizer]), __module__=__name__, **changed)
    plain, own = MethodSettings.model_fields | fields, made.model_fields
    made.on_gpu = {name: size for name, size in made.on_gpu.items() if own[name].default == plain[name].default}
    return made


def _own_defaults(method: Any, optimizer: str) -> dict[str, Any]:
    """Those for whichever optimizer has the setting, then those under this optimizer's name."""
    defaults, fields = method.optimizer_defaults, OPTIMIZERS[optimizer].model_fields
    known = [name for settings in OPTIMIZERS.values() for name in settings.model_fields]
    check_names("setting in optimizer_defaults", defaults, [*known, *OPTIMIZERS])
    check_names(f"setting of {optimizer} in optimizer_defaults", defaults.get(optimizer, {}), fields)
    return {name: value for name, value in defaults.items() if name in fields} | defaults.get(optimizer, {})
