"""The policy's side of a run on the robot. It and the guard each damp the robot if the other falls silent."""

import gc
import multiprocessing
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from any2track_algos.deploy.g1.guard import Setup, Stop, guard, keep_damping
from any2track_algos.deploy.g1.pilot import Pilot
from any2track_algos.deploy.g1.supervisor import Answer, Phase, Question
from any2track_envs.robot import CONTROL_DT

INTERRUPTED = "it was interrupted"


def run_session(pilot: Pilot, setup: Setup, say: Callable[[Phase | Stop], object]) -> str:
    """Drive the robot until something stops it, and return what did. `say` must neither wait nor raise."""
    from any2track_algos.deploy.g1.link import ControllerEnd

    spare = ControllerEnd(setup.interface)  # opened now, since finding the robot takes longer than a fall
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    (process := context.Process(target=guard, args=(far_end, setup))).start()
    far_end.close()
    gc.collect()
    gc.freeze()  # a full collection of torch's objects would outlast the guard's patience
    with pipe, _stop_requests() as requests, warnings.catch_warnings(action="ignore"):  # a terminal may block
        _wait_for_guard(pipe, requests)
        stop = _converse(pipe, pilot, requests, say, setup.patience + CONTROL_DT)
        if guard_is_lost := stop is None:
            process.kill()
        say(stop := stop or Stop("the guard's process fell silent"))
        if guard_is_lost:
            keep_damping(spare)
        process.join()
    gc.unfreeze()
    return stop.reason


def _wait_for_guard(pipe: Connection, requests: list[str]) -> None:
    while not pipe.poll(CONTROL_DT):
        if requests:
            raise KeyboardInterrupt
    try:
        refusal = pipe.recv()
    except (EOFError, ConnectionError):
        raise ChildProcessError("the guard's process ended before it reached the robot") from None
    if refusal:
        raise refusal


def _converse(
    pipe: Connection, pilot: Pilot, requests: list[str], say: Callable[[Phase], object], patience: float
) -> Stop | None:
    """The guard's last word; None if it gave none in time."""
    with suppress(EOFError, ConnectionError):
        while pipe.poll(patience):
            if isinstance(message := pipe.recv(), Stop):
                return message
            if isinstance(message, Question):
                with suppress(ConnectionError):  # its last word may still be in the pipe
                    pipe.send(Stop(requests[0]) if requests else _answer(pilot, message))
            elif message != Phase.DAMPING:
                say(message)
    return None


def _answer(pilot: Pilot, question: Question) -> Answer | Stop | None:
    try:
        return pilot.answer(question.reading) if question.started else None
    except Exception as error:  # a plug-in may raise anything
        return Stop(f"the policy failed: {error}")


@contextmanager
def _stop_requests() -> Iterator[list[str]]:
    """Signals are only noted, so that none cuts a message in half."""
    requests: list[str] = []
    signals = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    previous = {number: signal.signal(number, lambda *_: requests.append(INTERRUPTED)) for number in signals}
    try:
        yield requests
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
