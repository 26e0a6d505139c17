"""The process that speaks to the robot. It runs no policy, so it can still damp the robot when that hangs or dies."""

import gc
import os
import signal
import time
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from any2track_algos.deploy.g1.log import StepLog
from any2track_algos.deploy.g1.messages import VARIANT, Command, Reading
from any2track_algos.deploy.g1.supervisor import Phase, Supervisor
from any2track_envs.validation import within

_RIVAL = "another program is publishing on rt/lowcmd"
_POLL_SECONDS = 0.005
_FIND_SECONDS, _LISTEN_SECONDS = 5.0, 0.5
_DAMPING_SECONDS, _MOST_DAMPING_SECONDS = 1.0, 60.0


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
    """Sends None, then `Phase`s and `Question`s, then a `Stop`; or else only why it refuses to begin."""
    os.setsid()  # the terminal's Ctrl-C, Ctrl-Z and hang-up must not reach it
    from any2track_algos.deploy.g1.link import ControllerEnd

    try:
        with within("not starting"):
            link = ControllerEnd(setup.interface)
            first = _first_reading(link, setup.interface)
            supervisor = Supervisor(time.monotonic(), first, setup.kp, setup.kd, setup.patience)
            if supervisor.stopped:
                raise ValueError(supervisor.stopped)
    except (ValueError, OSError) as error:
        with suppress(ConnectionError):
            pipe.send(error)
        return
    if pipe.poll():  # told to stop, or orphaned, before it began
        return
    signal.signal(signal.SIGTERM, lambda *_: supervisor.stop("the guard was told to end"))
    gc.freeze()
    with closing(StepLog(setup.log)) as log:
        try:
            pipe.send(None)
            _drive(link, pipe, supervisor, log)
        except (EOFError, ConnectionError):
            supervisor.stop("the policy's process ended")
        except Exception as error:
            supervisor.stop(f"the guard failed: {error!r}")
        link.send(damping := supervisor.command(time.monotonic(), None))
        with suppress(ConnectionError):
            pipe.send(Stop(str(supervisor.stopped)))
        keep_damping(link, lambda now, reading: log.add(now, supervisor, damping, reading))


def _first_reading(link: Any, interface: str | None) -> Reading:
    deadline = time.monotonic() + _FIND_SECONDS
    while link.read() is None:
        if time.monotonic() > deadline:
            where = f"on {interface}" if interface else "on loopback; start `any2track sim-robot`, or name --interface"
            raise ValueError(f"no robot is publishing its state {where}")
        time.sleep(_POLL_SECONDS)
    time.sleep(_LISTEN_SECONDS)
    link.check_built_in_controller()
    if link.hears_rival():
        raise ValueError(_RIVAL)
    if (reading := link.read()) is None:
        raise ValueError("the robot's state has stopped")
    if not reading.has_remote:
        raise ValueError("the remote control is off, so there would be no stop button")
    if reading.variant != VARIANT:
        raise ValueError(
            f"this G1's mode_machine is {reading.variant}, and the model's is {VARIANT} "
            "(29 joints, a free waist, revision 1.0); other gears or a locked waist need other gains"
        )
    return reading


def _drive(link: Any, pipe: Connection, supervisor: Supervisor, log: StepLog) -> None:
    announced: Phase | None = None
    while True:
        if reading := link.read():
            supervisor.hear(time.monotonic(), reading)
        if link.hears_rival():
            supervisor.stop(_RIVAL)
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


def keep_damping(link: Any, note: Callable[[float, Reading], None] = lambda *_: None) -> None:
    """A robot may hold its last command for ever, so this repeats until it has been heard for a while on end."""
    began = heard = unheard = time.monotonic()
    while (now := time.monotonic()) - unheard < _DAMPING_SECONDS and now - began < _MOST_DAMPING_SECONDS:
        link.send(Command.damping(VARIANT))
        if reading := link.read():
            note(heard := now, reading)
        unheard = now if now - heard > _DAMPING_SECONDS / 10 else unheard
        time.sleep(2 * _POLL_SECONDS)
