"""`any2track play [POLICY]`"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from any2track_algos.cli.display import progress_bar
from any2track_algos.cli.flags import (
    WHOLE,
    add_clip_flags,
    add_trial_flags,
    check_unwritten,
    chosen_clip,
    parse,
)
from any2track_algos.trained import load_policy
from any2track_envs.config import Task
from any2track_envs.evaluation.run import trial_config
from any2track_envs.motion.library import Library
from any2track_envs.motion.loading import load_motions
from any2track_envs.motion.repair import trimmed
from any2track_envs.validation import check_count
from any2track_envs.view import recording
from any2track_envs.view.camera import SIZE
from any2track_envs.view.looks import MESHES_VARIABLE, find_meshes
from any2track_envs.view.panel import Panel
from any2track_envs.view.performance import Performance
from any2track_envs.view.rendering import open_browser
from any2track_envs.view.snapshot import Snapshot
from any2track_envs.view.stage import HOST, PORT, Stage

_MOST_PIXELS = 4096


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> None:
    given = _parse(parser, words)
    meshes, video, size = find_meshes(given.pop("meshes")), given.pop("video"), given.pop("size")
    host, port, browser = (given.pop(name) for name in ("host", "port", "browser"))
    overwrite = given.pop("overwrite")
    if video:
        check_unwritten(video.expanduser(), overwrite)
    performance = _performance(**given)
    if video:
        record(video.expanduser(), performance, meshes, size)
        print(video)
        return
    with closing(Stage(meshes, host, port)) as stage, suppress(KeyboardInterrupt):
        panel = Panel(stage, performance)
        print(f"Watch at {stage.url} and end with Ctrl-C.", flush=True)
        if browser:
            open_browser(stage.url)
        panel.run()


def record(path: Path, performance: Performance, meshes: Path | None, size: tuple[int, int] = SIZE) -> None:
    """The whole of the present clip."""
    with progress_bar("recording") as show:

        def snapshots() -> Iterator[Snapshot]:
            for snapshot in performance.snapshots(recording.STRIDE):
                show(performance.frame / performance.last_frame)
                yield snapshot

        recording.record(path, snapshots(), meshes, size)


def _parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> dict[str, Any]:
    parser.usage = "%(prog)s [POLICY] [options]"
    parser.add_argument(
        "policy", nargs="?", help="a run folder, an .onnx or any2track-lafan1 (default: the motion alone)"
    )
    add_clip_flags(parser)
    parser.add_argument(
        "--video", type=Path, metavar="FILE", help="record the clip as .mp4, .gif, or .html for a 3D replay"
    )
    parser.add_argument("--size", nargs=2, type=int, default=SIZE, metavar=("WIDTH", "HEIGHT"), help="of the video")
    parser.add_argument("--overwrite", action="store_true", help="replace the video if it exists")
    parser.add_argument("--meshes", metavar="FOLDER", help=f"Unitree's STL files (default: ${MESHES_VARIABLE})")
    parser.add_argument("--host", default=HOST, help="to listen on; the viewer has no password (default: %(default)s)")
    parser.add_argument("--port", type=int, default=PORT, help="or the next free one (default: %(default)s)")
    parser.add_argument("--no-browser", dest="browser", action="store_false", help="only print the address")
    add_trial_flags(parser)
    given = parse(parser, words)
    check_count("--port", given["port"], least=0, most=65535)
    for side in given["size"]:
        check_count("--size", side, least=16, most=_MOST_PIXELS)
    return given


def _performance(
    policy: str | None,
    clip: str | None,
    trim: tuple[float, float],
    motions: list[str] | None = None,
    fps: float | None = None,
    seed: int = 0,
    **world: Any,
) -> Performance:
    if world and not policy:
        raise ValueError(f"--{next(iter(world)).replace('_', '-')} needs a POLICY: a motion alone has no physics")
    check_count("--seed", seed, least=0)
    loaded, clips = load_policy(policy) if policy else None, load_motions(motions, fps)
    index = chosen_clip(clips, clip)
    if trim != WHOLE:
        clips[index] = trimmed(clips[index], *trim)
    config = trial_config(world.pop("env", "Tracking"), seed, loaded.task if loaded else Task(), world)
    return Performance(Library(clips), loaded, config, index, seed)
