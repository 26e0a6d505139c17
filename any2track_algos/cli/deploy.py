"""`any2track deploy POLICY`"""

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from any2track_algos.cli.flags import add_clip_flags, add_import_flag, add_motion_flags, chosen_clip
from any2track_algos.common.run_folder import RunFolder
from any2track_algos.common.storage import write_json
from any2track_algos.deploy.controller import Controller
from any2track_algos.deploy.g1.guard import Setup, Stop
from any2track_algos.deploy.g1.log import score
from any2track_algos.deploy.g1.network import check_network
from any2track_algos.deploy.g1.pilot import Pilot, dry_run
from any2track_algos.deploy.g1.routine import Routine
from any2track_algos.deploy.g1.session import INTERRUPTED, run_session
from any2track_algos.deploy.g1.supervisor import PATIENCE, STOP_BUTTON, Phase
from any2track_envs.motion.loading import load_motions
from any2track_envs.motion.repair import trimmed

FORMAT_VERSION = 1
LOG, SUMMARY = "steps.csv", "deploy.json"
_SAID = {
    Phase.RAMP: "Moving to a standing pose.",
    Phase.WAIT: "Waiting. Lower it onto its feet and press A (in sim-robot, type start). Select or Ctrl-C damps it.",
    Phase.BLEND_IN: "Blending in.",
    Phase.PLAY: "Playing.",
    Phase.BLEND_OUT: "Blending out.",
    Phase.BALANCE: "Balancing. Take the robot's weight on the hoist, then press select or Ctrl-C.",
}


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> int:
    arguments = _parse(parser, words)
    check_network(arguments.interface)
    motions = load_motions(arguments.motions, arguments.fps)
    if len(motions) > 1 and not arguments.clip:
        raise ValueError(f"there are {len(motions)} clips; choose one with --clip, such as {motions[0].name}")
    routine = Routine(trimmed(motions[chosen_clip(motions, arguments.clip)], *arguments.trim))
    controller = Controller(arguments.policy)
    if arguments.out:
        RunFolder(arguments.out).check_free(resumable=False)
    if arguments.interface:
        if fault := dry_run(controller, routine):
            raise ValueError(f"not starting: in simulation {fault}; choose another clip or --trim")
        _confirm(arguments.interface, routine)
    folder = (RunFolder(arguments.out) if arguments.out else RunFolder.unused("deploy")).path
    folder.mkdir(parents=True, exist_ok=True)
    setup = Setup(arguments.interface, controller.kp, controller.kd, arguments.patience, folder / LOG)
    with ThreadPoolExecutor(1) as printer:  # a terminal that blocks or closes must not stop the robot
        try:
            reason = run_session(Pilot(controller, routine), setup, lambda news: printer.submit(_say, news))
        finally:
            if not any(folder.iterdir()):
                folder.rmdir()
    scores = score(folder / LOG)
    complete = bool(scores and scores["steps"] == routine.clip_frames)
    about = {"policy": arguments.policy, "interface": arguments.interface, "clip": routine.motion.name}
    write_json(folder / SUMMARY, FORMAT_VERSION, about | {"stopped": reason, "complete": complete, "scores": scores})
    with suppress(OSError):
        if scores:
            part = "the whole motion" if complete else f"only {scores['seconds']:g} s of the motion"
            print(f"Over {part}: MPJPE {scores['mpjpe']:.1f} mm, MPJVE {scores['mpjve']:.2f} mm per frame.")
        print(f"Log: {folder / LOG}", flush=True)
    return 0 if reason in (STOP_BUTTON, INTERRUPTED) else 1


def _parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    parser.add_argument("policy", metavar="POLICY", help="an exported .onnx, a run folder, or any2track-lafan1")
    add_motion_flags(parser)
    add_clip_flags(parser)
    parser.add_argument(
        "--interface", metavar="NAME", help="of a REAL robot's network (default: sim-robot, on loopback)"
    )
    parser.add_argument("--out", metavar="FOLDER", help="for the log (default: a new one under runs/)")
    parser.add_argument(
        "--patience",
        type=float,
        default=PATIENCE,
        metavar="SECONDS",
        help="without a state or a target, before damping; more only for a simulator (default: %(default)s)",
    )
    add_import_flag(parser)
    arguments = parser.parse_args(words)
    if arguments.interface == "":
        raise ValueError("--interface is empty")
    if not 0 < arguments.patience <= (most := PATIENCE if arguments.interface else 10):
        raise ValueError(f"--patience must be above 0 and at most {most} s, got {arguments.patience}")
    return arguments


def _confirm(interface: str, routine: Routine) -> None:
    """Only a person can: no flag or pipe stands in."""
    if not sys.stdin.isatty():
        raise ValueError("a real robot needs a confirmation, typed at a terminal")
    print(f"This will move a REAL robot on {interface}, through {routine.motion.name}.")
    print("It must hang from a hoist, with nobody in reach and the remote in your hand. Any stop makes it go limp.")
    print(f"Type {interface} to go on: ", end="", flush=True)
    if sys.stdin.readline().strip() != interface:
        raise ValueError("not confirmed; nothing was sent")


def _say(news: Phase | Stop) -> None:
    print(f"Damping, because {news.reason}." if isinstance(news, Stop) else _SAID[news], flush=True)
