"""The two ends of the G1's low-level link, in the SDK's messages. Import it only after `check_network`.

The SDK's own reader blocks, and swallows Ctrl-C. These never wait, and drop a message whose CRC is wrong.
"""

import io
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from unitree_sdk2py.comm.motion_switcher.motion_switcher_client import MotionSwitcherClient
from unitree_sdk2py.idl.default import unitree_hg_msg_dds__LowCmd_, unitree_hg_msg_dds__LowState_
from unitree_sdk2py.idl.unitree_hg.msg.dds_ import LowCmd_, LowState_
from unitree_sdk2py.utils.crc import CRC

from any2track_algos.deploy.g1.messages import Command, Keys, Reading
from any2track_algos.deploy.g1.network import join
from any2track_envs.robot import NUM_JOINTS

_TOPICS = {LowCmd_: "rt/lowcmd", LowState_: "rt/lowstate"}
_PITCH_AND_ROLL = 0  # `mode_pr`; the other value addresses the motors of the ankles' and the waist's linkages
_KEY_BYTES = slice(2, 4)
_SERVICE_SECONDS, _NO_SERVICE = 3.0, 3102


class _End:
    def __init__(self, interface: str | None) -> None:
        self._participant, self._crc = join(interface), CRC()
        self._topics = {kind: Topic(self._participant, name, kind) for kind, name in _TOPICS.items()}

    def _reader(self, kind: type) -> Any:
        return DataReader(self._participant, self._topics[kind], Qos(Policy.IgnoreLocal.Participant))

    def _writer(self, kind: type) -> Any:
        return DataWriter(self._participant, self._topics[kind])

    def _take(self, reader: Any) -> Any:
        """A reader keeps only the latest. When a writer leaves, it yields a notice, which is no message."""
        message = next(iter(reader.take(1)), None)
        return message if type(message) in _TOPICS and message.crc == self._crc.Crc(message) else None  # type: ignore[union-attr]

    def _write(self, writer: Any, message: Any) -> None:
        message.crc = self._crc.Crc(message)
        writer.write(message)


class ControllerEnd(_End):
    def __init__(self, interface: str | None) -> None:
        super().__init__(interface)
        self._commands, self._message = self._writer(LowCmd_), unitree_hg_msg_dds__LowCmd_()
        self._states, self._rivals = self._reader(LowState_), self._reader(LowCmd_)
        self._service_seconds = _SERVICE_SECONDS if interface else _SERVICE_SECONDS / 10

    def send(self, command: Command) -> None:
        self._message.mode_pr, self._message.mode_machine = _PITCH_AND_ROLL, command.variant
        for motor, values in zip(self._message.motor_cmd, np.transpose(command[1:]).tolist(), strict=False):
            motor.mode, (motor.q, motor.kp, motor.kd, motor.dq, motor.tau) = 1, values
        self._write(self._commands, self._message)

    def read(self) -> Reading | None:
        if (state := self._take(self._states)) is None:
            return None
        imu, motors = state.imu_state, state.motor_state[:NUM_JOINTS]
        q, qd, torque, faults = np.array([(m.q, m.dq, m.tau_est, m.motorstate) for m in motors]).T
        keys = Keys(int.from_bytes(bytes(state.wireless_remote[_KEY_BYTES]), "little"))
        sensed = np.array(imu.quaternion), np.array(imu.gyroscope), q, qd, torque
        health = np.array([m.temperature for m in motors]), faults
        return Reading(state.tick, state.mode_machine, *sensed, *health, keys, any(state.wireless_remote))

    def hears_rival(self) -> bool:
        """Whether another program has published a command since the last call."""
        return any(isinstance(message, LowCmd_) for message in self._rivals.take(1))

    def check_built_in_controller(self) -> None:
        switcher = MotionSwitcherClient()
        switcher.SetTimeout(self._service_seconds)
        switcher.Init()
        with redirect_stdout(io.StringIO()):  # it prints an error where there is no such service
            code, status = switcher.CheckMode()
        if code not in (0, _NO_SERVICE):
            raise ValueError(f"the robot does not say whether its built-in controller is on (error {code})")
        if mode := (status or {}).get("name"):
            raise ValueError(f"the robot's built-in controller is on ({mode!r}); hoist the robot and press L2+R2")


class RobotEnd(_End):
    def __init__(self) -> None:
        super().__init__(interface=None)
        self._commands, self._states = self._reader(LowCmd_), self._writer(LowState_)
        self._message = unitree_hg_msg_dds__LowState_()

    def read(self) -> Command | None:
        if (command := self._take(self._commands)) is None or command.mode_pr != _PITCH_AND_ROLL:
            return None
        motors = command.motor_cmd[:NUM_JOINTS]
        values = [(m.q, m.kp, m.kd, m.dq, m.tau) if m.mode == 1 else (0,) * 5 for m in motors]
        return Command(command.mode_machine, *np.array(values, float).T)

    def send(self, reading: Reading) -> None:
        state, imu = self._message, self._message.imu_state
        state.tick, state.mode_machine = reading.tick, reading.variant
        imu.quaternion, imu.gyroscope = reading.quat_wxyz.tolist(), reading.gyro.tolist()
        parts = reading.q, reading.qd, reading.torque, reading.temperatures, reading.faults
        for motor, *values in zip(state.motor_state, *(part.tolist() for part in parts), strict=False):
            motor.mode, (motor.q, motor.dq, motor.tau_est, motor.temperature, motor.motorstate) = 1, values
        state.wireless_remote[0] = int(reading.has_remote)  # a lost remote's bytes are all zero
        state.wireless_remote[_KEY_BYTES] = reading.keys.to_bytes(2, "little")
        self._write(self._states, state)
