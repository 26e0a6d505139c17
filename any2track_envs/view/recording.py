"""Saving snapshots as a video, or as a page that replays them in three dimensions."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from imageio_ffmpeg import write_frames

from any2track_envs.replacing import replacing
from any2track_envs.robot import CONTROL_HZ
from any2track_envs.view.camera import SIZE, Camera
from any2track_envs.view.snapshot import Snapshot
from any2track_envs.view.stage import Stage

SUFFIXES = (".mp4", ".gif", ".html")
STRIDE = 2  # control steps for each picture
FPS = CONTROL_HZ // STRIDE


def record(path: Path, snapshots: Iterable[Snapshot], meshes: Path | None, size: tuple[int, int] = SIZE) -> None:
    """The file appears only once it is whole."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise ValueError(f"cannot write {path}; a recording ends in {', '.join(SUFFIXES)}")
    if suffix == ".mp4" and any(side % 2 for side in size):
        raise ValueError(f"an .mp4 needs an even width and height, got {size[0]} by {size[1]}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        if suffix == ".html":
            partial.write_text(_replay(snapshots, meshes), "utf-8")
        else:
            _film(partial, suffix, snapshots, Camera(meshes, size))


def _replay(snapshots: Iterable[Snapshot], meshes: Path | None) -> str:
    with closing(Stage(meshes, port=0)) as stage:
        serializer = stage.server.get_scene_serializer()
        for snapshot in snapshots:
            stage.draw(snapshot)
            serializer.insert_sleep(1 / FPS)
        return serializer.as_html()


def _film(path: Path, suffix: str, snapshots: Iterable[Snapshot], camera: Camera) -> None:
    # One palette for each picture lets ffmpeg write a GIF as it goes, where one for all would hold every picture.
    palette = "split[a][b];[a]palettegen=max_colors=96:stats_mode=single[p];[b][p]paletteuse=new=1:dither=none"
    gif = {"codec": "gif", "pix_fmt_out": "pal8", "quality": None, "output_params": ["-vf", palette, "-f", "gif"]}
    gif["ffmpeg_log_level"] = "error"  # it warns of each colour that a palette has twice
    options: dict[str, Any] = gif if suffix == ".gif" else {"quality": 7, "output_params": ["-f", "mp4"]}
    with closing(camera), closing(write_frames(path, camera.size, fps=FPS, macro_block_size=1, **options)) as video:
        video.send(None)
        for snapshot in snapshots:
            video.send(camera.draw(snapshot))
