"""Opening the DDS domain: on loopback for the simulator, or on a named interface for a robot."""

import re
import socket
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from any2track_envs.validation import check_names

CYCLONE_VERSION = "0.10.2"
_ROBOT_DOMAIN, _SIMULATOR_DOMAIN = 0, 1
_LOOPBACK = """
<General>
  <Interfaces><NetworkInterface address="127.0.0.1" multicast="false"/></Interfaces>
  <AllowMulticast>false</AllowMulticast>
</General>
<Discovery><ParticipantIndex>auto</ParticipantIndex><Peers><Peer Address="127.0.0.1"/></Peers></Discovery>
"""


def check_network(interface: str | None) -> None:
    """Opens nothing. A newer Cyclone DDS crashes any process of 0.10.2 that it discovers, and the robot runs that."""
    try:
        found = version("cyclonedds")
    except PackageNotFoundError:
        found = "none"
    if found != CYCLONE_VERSION:
        raise ValueError(f"this needs cyclonedds {CYCLONE_VERSION} exactly, and found {found}; see docs/deployment.md")
    import_module("cyclonedds.internal")  # loads the C library, and the binding may have been built on another
    loaded = re.search(r"libddsc\S*\.so\.(\d+\.\d+\.\d+)", Path("/proc/self/maps").read_text())
    if loaded and loaded[1] != CYCLONE_VERSION:
        raise ValueError(f"this needs Cyclone DDS {CYCLONE_VERSION} exactly, and cyclonedds loads {loaded[0]}")
    if not find_spec("unitree_sdk2py"):
        raise ValueError("this needs Unitree's unitree_sdk2py; see docs/deployment.md")
    if interface is not None:
        check_names("network interface", [interface], (name for _, name in socket.if_nameindex()))


def join(interface: str | None) -> Any:
    """A participant in the domain, which the SDK's own channels then use too. A process can join only one."""
    check_network(interface)
    from cyclonedds.domain import DomainParticipant
    from unitree_sdk2py.core import channel

    named = f"<General><Interfaces><NetworkInterface name={quoteattr(interface or '')}/></Interfaces></General>"
    domain, settings = (_SIMULATOR_DOMAIN, _LOOPBACK) if interface is None else (_ROBOT_DOMAIN, named)
    # The SDK takes no configuration, and its own traces to a file that another user may own.
    channel.ChannelConfigHasInterface = f'<CycloneDDS><Domain Id="any">{settings}</Domain></CycloneDDS>'
    if not channel.ChannelFactory().Init(domain, interface or "lo"):
        raise OSError(f"cannot open DDS on {interface or 'loopback'}; is that interface up, with an address?")
    return DomainParticipant(domain)
