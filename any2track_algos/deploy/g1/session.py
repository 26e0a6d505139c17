"""The policy's side of a run on the robot. It and the guard each damp the robot if the other falls silent."""

import gc
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from any2track_algos.deploy.controller import Controller
from any2track_algos.deploy.g1.guard import DAMPING_SECONDS, Setup, Stop, guard
from any2track_algos.deploy.g1.messages import VARIANT, Command
from any2track_algos.deploy.g1.routine import Routine
from any2track_algos.deploy.g1.supervisor import Answer, Phase, Question
from any2track_envs.robot import CONTROL_DT

INTERRUPTED = "it was interrupted"


def run_session(
    controller: Controller,
    routine: Routine,
    interface: str | None,
    patience: float,
    log: Path,
    say: Callable[[Phase], None],
) -> str:
    """Drive the robot until something stops it, and return what did. The robot is then in damping."""
    from any2track_algos.deploy.g1.link import CommandSender

    spare = CommandSender(interface)  # opened now, since finding the robot takes longer than a fall
    controller.reset(routine.motion)
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    process = context.Process(
        target=guard, args=(far_end, Setup(interface, controller.kp, controller.kd, patience, log))
    )
    process.start()
    far_end.close()
    gc.collect()
    gc.freeze()  # a full collection of torch's objects would outlast the guard's patience
    with pipe, _stop_requests() as requests:
        conversation = _Conversation(pipe, controller, routine, requests, say)
        if (reason := conversation.run(patience + CONTROL_DT)) is None:
            process.kill()
            if not conversation.begun:
                raise ChildProcessError("the guard's process ended before it reached the robot")
            for _ in range(round(DAMPING_SECONDS / CONTROL_DT)):
                spare.send(Command.damping(VARIANT))
                time.sleep(CONTROL_DT)
        say(Phase.DAMPING)
    gc.unfreeze()
    process.join()
    return reason or "the guard's process fell silent"


class _Conversation:
    def __init__(
        self,
        pipe: Connection,
        controller: Controller,
        routine: Routine,
        requests: list[str],
        say: Callable[[Phase], None],
    ) -> None:
        self._pipe, self._controller, self._routine, self._requests, self._say = (
            pipe,
            controller,
            routine,
            requests,
            say,
        )
        self._frame, self.begun = 0, False

    def run(self, patience: float) -> str | None:
        """The guard's reason for stopping; None if it gave none in time."""
        with suppress(EOFError, ConnectionError):
            while not (self.begun or self._pipe.poll(CONTROL_DT)):
                if self._requests:
                    raise KeyboardInterrupt
            while self._pipe.poll(patience):
                message = self._pipe.recv()
                if isinstance(message, Exception):
                    raise message
                if isinstance(message, Stop):
                    return message.reason
                self.begun = True
                if isinstance(message, Question):
                    with suppress(ConnectionError):  # its last word may still be in the pipe
                        self._pipe.send(self._answer(message))
                elif message != Phase.DAMPING:
                    self._say(message)
        return None

    def _answer(self, question: Question) -> Answer | Stop | None:
        if self._requests:
            return Stop(self._requests[0])
        if not question.started:
            return None
        reading, (phase, *reference) = question.reading, self._routine.at(self._frame)
        try:
            target = self._controller.step(reading.quat_wxyz, reading.gyro, reading.q, reading.qd)
        except Exception as error:  # a plug-in may raise anything
            return Stop(f"the policy failed: {error}")
        self._frame += 1
        return Answer(phase, target, *reference)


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
