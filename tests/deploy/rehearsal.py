"""`deploy` against `sim-robot`, with each fault in turn. It times the damping by DDS's own stamps.

Run it in a network namespace of its own:
    unshare --map-root-user --net python -m tests.deploy.rehearsal POLICY [SCENARIO...] [-- FLAGS OF DEPLOY]
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from any2track_algos.deploy.g1.network import join
from tests.helpers import wait_for

COMMAND = [sys.executable, "-m", "any2track_algos.cli"]
# `deploy`, whose controller goes wrong on a signal.
SPOILED = """
import signal, sys
from any2track_algos.cli.main import main
from any2track_algos.deploy.controller import Controller
step, error = Controller.step, [0]
Controller.step = lambda *arguments: step(*arguments) + error[0]
signal.signal(signal.SIGUSR1, lambda *_: error.insert(0, float("nan")))
signal.signal(signal.SIGUSR2, lambda *_: error.insert(0, 5))
sys.exit(main())
"""


class Rehearsal:
    def __init__(self, policy, flags):
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        interfaces = [line.split(":")[0].strip() for line in Path("/proc/net/dev").read_text().splitlines()[2:]]
        assert interfaces == ["lo"], "this is no namespace of its own"
        self.participant, self.words = join(None), ["deploy", policy, *flags]
        from unitree_sdk2py.core.channel import ChannelPublisher
        from unitree_sdk2py.idl.default import unitree_hg_msg_dds__LowCmd_
        from unitree_sdk2py.idl.unitree_hg.msg.dds_ import LowCmd_
        from unitree_sdk2py.utils.crc import CRC

        topic = Topic(self.participant, "rt/lowcmd", LowCmd_)
        self.listener, self.crc, self.heard = (
            DataReader(self.participant, topic, Qos(Policy.History.KeepAll)),
            CRC(),
            [],
        )
        self.rival, self.message = ChannelPublisher("rt/lowcmd", LowCmd_), unitree_hg_msg_dds__LowCmd_()
        self.rival.Init()
        self.robot, self.folder = None, tempfile.TemporaryDirectory()
        self.new_robot()

    @property
    def commands(self):
        """When each of deploy's was sent, its knee's stiffness, and whether its CRC is right."""
        for message in self.listener.take(10_000):
            if getattr(message, "mode_machine", 0):
                when = message.sample_info.source_timestamp / 1e9
                self.heard.append((when, message.motor_cmd[3].kp, message.crc == self.crc.Crc(message)))
        return self.heard

    def new_robot(self, *flags):
        self.end_robot()
        self.robot = subprocess.Popen([*COMMAND, "sim-robot", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.robot.stdout.readline()

    def end_robot(self):
        if self.robot:
            self.robot.kill()
            self.robot.wait()

    def type(self, word):
        self.robot.stdin.write(f"{word}\n".encode())
        self.robot.stdin.flush()

    def deploy(self, name):
        self.type("hoist")
        self.commands.clear()
        self.out, self.said = Path(self.folder.name, name), []
        command = [sys.executable, "-c", SPOILED, *self.words, "--out", self.out]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.reader = threading.Thread(target=lambda: [self.said.append(line) for line in self.process.stdout])
        self.reader.start()

    def until(self, words, seconds=120):
        wait_for(lambda: words in "".join(self.said) or not self.reader.is_alive(), seconds)
        assert words in "".join(self.said), self.said

    def guard(self):
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        return next(int(child) for child in children if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes())

    def fault(self, name):
        self.deploy(name)
        self.until("Waiting")
        self.type("start")
        self.until("Balancing" if name == "select" else "Blending in", seconds=1000)
        time.sleep(0.1)
        assert self.commands
        pid, guard = self.process.pid, self.guard()
        signals = {
            "ctrl-c": (pid, signal.SIGINT),
            "nan": (pid, signal.SIGUSR1),
            "wild": (pid, signal.SIGUSR2),
            "hung-policy": (pid, signal.SIGSTOP),
            "killed-policy": (pid, signal.SIGKILL),
            "hung-guard": (guard, signal.SIGSTOP),
            "killed-guard": (guard, signal.SIGKILL),
        }
        began = time.time()
        if name == "intruder":
            self.rival.Write(self.message)
        else:
            os.kill(*signals[name]) if name in signals else self.type(name)
        began = self.fallen() if name == "shove" else began
        damped = wait_for(lambda: next((when for when, kp, _ in self.commands if kp == 0), None))
        self.process.send_signal(signal.SIGCONT)
        if name == "silence":
            self.type("silence")
        stayed = self.ended() and all(kp == 0 and crc for when, kp, crc in self.commands if when >= damped)
        summary = json.loads(path.read_text()) if (path := self.out / "deploy.json").exists() else {}
        return summary | {"ms": round(1000 * (damped - began)), "stayed": stayed, "code": self.process.returncode}

    def fallen(self):
        """When the state first shows the pelvis 0.8 rad from upright."""
        from unitree_sdk2py.idl.unitree_hg.msg.dds_ import LowState_

        reader = DataReader(self.participant, Topic(self.participant, "rt/lowstate", LowState_))
        tilts = lambda: [np.sum(np.square(state.imu_state.quaternion[1:3])) for state in reader.take(1)]  # noqa: E731
        wait_for(lambda: max(tilts(), default=0) > np.sin(0.4) ** 2)
        return time.time()

    def ended(self):
        self.process.wait(120)
        self.reader.join(120)
        return not self.reader.is_alive()

    def refusal(self, name):
        from unitree_sdk2py.rpc.server import Server

        if name == "variant":
            self.new_robot("--variant", "11")
        if name == "built-in":
            (self.__dict__.setdefault("server", Server("motion_switcher")))._RegistHandler(
                1001, lambda _: (0, '{"name": "ai"}'), False
            )
            self.server.Start()
        self.deploy(name)
        while self.process.poll() is None:
            time.sleep(0.02)
            if name == "rival":
                self.rival.Write(self.message)
        self.ended()
        return {"said": "".join(self.said), "code": self.process.returncode, "sent": bool(self.commands)}


FAULTS = ["select", "ctrl-c", "silence", "fault", "overheat", "nan", "wild", "shove", "intruder"]
FAULTS += ["hung-policy", "killed-policy", "hung-guard", "killed-guard"]
REFUSALS = ["rival", "variant", "built-in"]

if __name__ == "__main__":
    words = [*sys.argv[1:], "--", "--clip", "wave", "--trim", "1", "2"]
    (policy, *names), flags = words[: (cut := words.index("--"))], words[cut + 1 :]
    rehearsal = Rehearsal(policy, flags[: flags.index("--")] if "--" in flags else flags)
    try:
        for name in names or FAULTS + REFUSALS:
            print(
                json.dumps({"name": name} | (rehearsal.refusal if name in REFUSALS else rehearsal.fault)(name)),
                flush=True,
            )
    finally:
        rehearsal.end_robot()
        with suppress(AttributeError):
            rehearsal.process.kill()
