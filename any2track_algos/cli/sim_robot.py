"""`any2track sim-robot`"""

import argparse
import gc
import math
import queue
import sys
import threading
from collections.abc import Sequence

from any2track_algos.deploy.g1.messages import VARIANT
from any2track_algos.deploy.g1.network import check_network
from any2track_algos.deploy.g1.simulated import STATE_HZ, SimulatedG1
from any2track_envs.metronome import Metronome
from any2track_envs.validation import check_count

_MOST_BEHIND = 0.05  # s
_USAGE = """A simulated G1 is hanging from its hoist, on loopback. Type a word and Enter:
  start     press A, and let the robot down
  select    press select, the stop button
  hoist     lift it up and mend it, for another run
  shove, overheat, fault, silence     to rehearse a failure"""


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> None:
    parser.add_argument("--seconds", type=float, default=math.inf, help="end after this long (default: on Ctrl-C)")
    parser.add_argument("--variant", type=int, default=VARIANT, help="its mode_machine (default: %(default)s)")
    arguments = parser.parse_args(words)
    check_count("--variant", arguments.variant, least=0, most=255)
    check_network(None)
    from any2track_algos.deploy.g1.link import RobotEnd

    robot, link, typed = SimulatedG1(arguments.variant), RobotEnd(), queue.SimpleQueue[str]()
    threading.Thread(target=_read_lines, args=(typed,), daemon=True).start()
    print(_USAGE, flush=True)
    gc.freeze()
    pace = Metronome(1 / STATE_HZ, _MOST_BEHIND)
    end = pace.due + arguments.seconds
    while pace.due < end:
        while not typed.empty():
            try:
                robot.cause(typed.get())
            except ValueError as error:
                print(error, file=sys.stderr)
        if command := link.read():
            robot.obey(command)
        if reading := robot.step():
            link.send(reading)
        pace.wait()


def _read_lines(typed: queue.SimpleQueue[str]) -> None:
    # Unbuffered: the interpreter cannot exit while a thread holds a buffer's lock.
    for line in open(sys.stdin.fileno(), "rb", buffering=0, closefd=False):  # noqa: SIM115
        if word := line.decode(errors="replace").strip().lower():
            typed.put(word)
