"""Methods that learn the Any2Track task, and the tools around them. Importing this loads no torch."""

from typing import TYPE_CHECKING

from any2track_envs.lazy import lazy_exports

if TYPE_CHECKING:
    from any2track_algos.deploy.controller import Controller
    from any2track_algos.methods import load_policy
    from any2track_algos.training import train

__all__ = ["Controller", "load_policy", "train"]
__getattr__ = lazy_exports(__name__, Controller="deploy.controller", load_policy="methods", train="training")
