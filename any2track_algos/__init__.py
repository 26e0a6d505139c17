"""Methods that learn the Any2Track task, and the tools around them. Importing this loads no torch."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from any2track_algos.algorithm import Algorithm
    from any2track_algos.common.sb3 import SB3Env
    from any2track_algos.common.settings import ReplaySettings
    from any2track_algos.deploy.controller import Controller
    from any2track_algos.deploy.export import export
    from any2track_algos.method import Method, Stage
    from any2track_algos.trained import load_policy
    from any2track_algos.training import train

__all__ = ["Algorithm", "Controller", "Method", "ReplaySettings", "SB3Env", "Stage", "export", "load_policy", "train"]
_MODULES = dict(  # noqa: C408
    Algorithm="algorithm",
    Controller="deploy.controller",
    Method="method",
    ReplaySettings="common.settings",
    SB3Env="common.sb3",
    Stage="method",
    export="deploy.export",
    load_policy="trained",
    train="training",
)


def __getattr__(name: str) -> Any:
    from any2track_envs.lazy import lazy_exports  # that imports Gymnasium, which `any2track --help` would wait for

    return lazy_exports(__name__, **_MODULES)(name)
