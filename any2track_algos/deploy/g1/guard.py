"""The process that speaks to the robot. It runs no policy, so it can still damp the robot when that hangs or dies."""

import gc
import os
import signal
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from any2track_algos.deploy.g1.log import StepLog
from any2track_algos.deploy.g1.messages import VARIANT, Reading
from any2track_algos.deploy.g1.supervisor import Phase, Supervisor

_POLL_SECONDS = 0.005
_FIND_SECONDS, _LISTEN_SECONDS = 5.0, 0.5
# A robot may hold its last command for ever, so damping is repeated until it has surely arrived.
DAMPING_SECONDS, _MOST_DAMPING_SECONDS = 1.0, 60.0


class Setup(NamedTuple):
    interface: str | None
    kp: np.ndarray
    kd: np.ndarray
    patience: float
    log: Path


class Stop(NamedTuple):
    """Either side's last word."""

    reason: str


def guard(pipe: Connection, setup: Setup) -> None:
    """Sends `Phase`s and `Question`s, then a `Stop`. If it refuses to begin, it sends an exception, and no command."""
    os.setsid()  # the terminal's Ctrl-C, Ctrl-Z and hang-up must not reach it
    from any2track_algos.deploy.g1.link import ControllerEnd

    try:
        link = ControllerEnd(setup.interface)
        first = _first_reading(link, setup.interface)
        supervisor = Supervisor(time.monotonic(), first, setup.kp, setup.kd, setup.patience)
        if supervisor.stopped:
            raise ValueError(f"not starting: {supervisor.stopped}")
    except (ValueError, OSError) as error:
        pipe.send(error)
        return
    if pipe.poll():  # told to stop, or orphaned, before it began
        return
    signal.signal(signal.SIGTERM, lambda *_: supervisor.stop("the guard was told to end"))
    gc.freeze()
    with closing(StepLog(setup.log)) as log:
        try:
            _drive(link, pipe, supervisor, log)
        except (EOFError, ConnectionError):
            supervisor.stop("the policy's process ended")
        except Exception as error:
            supervisor.stop(f"the guard failed: {error!r}")
        link.send(damping := supervisor.command(time.monotonic(), None))
        log.add(time.monotonic(), supervisor, damping)
        with suppress(ConnectionError):
            pipe.send(Stop(str(supervisor.stopped)))
        _keep_damping(link, supervisor, log)


def _first_reading(link: Any, interface: str | None) -> Reading:
    deadline = time.monotonic() + _FIND_SECONDS
    while link.read() is None:
        if time.monotonic() > deadline:
            where = f"on {interface}" if interface else "on loopback; start `any2track sim-robot`, or name --interface"
            raise ValueError(f"no robot is publishing its state {where}")
        time.sleep(_POLL_SECONDS)
    time.sleep(_LISTEN_SECONDS)
    if rival := link.rival():
        raise ValueError(f"not starting: {rival}")
    if (reading := link.read()) is None:
        raise ValueError("not starting: the robot's state has stopped")
    if reading.variant != VARIANT:
        raise ValueError(
            f"not starting: this G1's mode_machine is {reading.variant}, and the model's is {VARIANT} "
            "(29 joints, a free waist, revision 1.0); other gears or a locked waist need other gains"
        )
    return reading


def _drive(link: Any, pipe: Connection, supervisor: Supervisor, log: StepLog) -> None:
    announced: Phase | None = None
    while True:
        if reading := link.read():
            supervisor.hear(time.monotonic(), reading)
        supervisor.watch(now := time.monotonic())
        if supervisor.stopped:
            return
        if question := supervisor.question(now):
            pipe.send(question)
            asked = question.reading
        if not pipe.poll(
            min(supervisor.next_step - now, _POLL_SECONDS) if supervisor.next_step > now else _POLL_SECONDS
        ):
            continue
        if isinstance(answer := pipe.recv(), Stop):
            supervisor.stop(answer.reason)
            return
        link.send(command := supervisor.command(now := time.monotonic(), answer))
        log.add(now, supervisor, command, asked)
        if supervisor.phase != announced:
            pipe.send(announced := supervisor.phase)


def _keep_damping(link: Any, supervisor: Supervisor, log: StepLog) -> None:
    began = unheard = time.monotonic()
    while (now := time.monotonic()) - unheard < DAMPING_SECONDS and now - began < _MOST_DAMPING_SECONDS:
        time.sleep(2 * _POLL_SECONDS)
        if reading := link.read():
            supervisor.hear(now, reading)
        link.send(command := supervisor.command(now, None))
        if now - supervisor.heard > DAMPING_SECONDS / 10:
            unheard = now
        else:
            log.add(now, supervisor, command)
