"""Runs the matrix in a folder on two Ray nodes, and kills one midway. Start it in a new network namespace."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from ray.cluster_utils import Cluster

from any2track_algos.common.run_folder import CHECKPOINT, RunFolder
from tests.helpers import wait_for
from tests.matrix.helpers import COMMAND, starts

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def halfway(here):
    """The runs whose checkpoint at the pause has reached the runner."""
    runs = [RunFolder(path.parent) for path in here.glob(f"out/**/{CHECKPOINT}")]
    return sum(run.read_arrays(CHECKPOINT)["steps"] == 4 for run in runs)


def is_running(process):
    try:
        return bool(Path("/proc", process, "cmdline").read_bytes())  # a zombie's is empty
    except OSError:
        return False


def main(here, scratch):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "HOME": scratch, "TMPDIR": scratch}
    cluster, nodes = Cluster(), {}
    for name in ("head", "doomed"):  # neither has the plug-in on its path
        os.environ["TEST_NODE"] = name
        options = {"include_dashboard": False, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
        nodes[name] = cluster.add_node(num_cpus=1, **options)
    (here / "pause").touch()
    runner = subprocess.Popen([*COMMAND, "--ray", cluster.address], cwd=here)
    wait_for(lambda: halfway(here) == 2 or runner.poll() is not None)
    cluster.remove_node(nodes["doomed"], allow_graceful=False)
    (doomed,) = (process for _, process, node, _ in starts(here) if node == "doomed")
    wait_for(lambda: not is_running(doomed))
    (here / "pause").unlink()
    code = runner.wait()
    cluster.shutdown()
    return code


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        sys.exit(main(Path(sys.argv[1]), scratch))
