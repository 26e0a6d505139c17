"""Gymnasium's render modes. Nothing is opened, or even imported, until the first picture."""

import threading
import webbrowser
from typing import Any

import numpy as np

from any2track_envs.core import Episodes
from any2track_envs.metronome import Metronome
from any2track_envs.robot import CONTROL_DT, CONTROL_HZ
from any2track_envs.validation import check_names
from any2track_envs.view.looks import find_meshes
from any2track_envs.view.snapshot import Snapshot

METADATA: dict[str, Any] = {"render_modes": ["rgb_array", "human"], "render_fps": CONTROL_HZ}


class Rendering:
    def __init__(self, mode: str, episodes: Episodes) -> None:
        check_names("render_mode", [mode], METADATA["render_modes"])
        self.mode, self._episodes, self._pace = mode, episodes, Metronome(CONTROL_DT)
        self._viewer: Any = None

    def render(self) -> tuple[np.ndarray, ...] | None:
        """An image of each robot; or for a human, the first robot in a browser, no faster than real time."""
        self._viewer = self._viewer or self._open()
        if self.mode == "rgb_array":
            return tuple(
                self._viewer.draw(Snapshot.of(self._episodes, index)) for index in self._episodes.everyone.tolist()
            )
        self._viewer.draw(Snapshot.of(self._episodes))
        self._pace.wait()
        return None

    def close(self) -> None:
        if self._viewer:
            self._viewer.close()
            self._viewer = None

    def _open(self) -> Any:
        if self.mode == "rgb_array":
            from any2track_envs.view.camera import Camera

            return Camera(find_meshes())
        from any2track_envs.view.stage import Stage

        stage = Stage(find_meshes())
        print(f"Watch at {stage.url}")
        open_browser(stage.url)
        return stage


def open_browser(url: str) -> None:
    """On a thread, since some browsers do not return until they are closed."""
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
