"""The browser's controls, and the loop that plays in real time."""

import queue
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from viser import uplot

from any2track_envs.metronome import Metronome
from any2track_envs.robot import CONTROL_DT, CONTROL_HZ
from any2track_envs.view.performance import Performance
from any2track_envs.view.stage import Stage
from any2track_envs.world.grounds import GROUNDS

_PLOT_STEPS, _READOUT_STEPS = 5 * CONTROL_HZ, 5
_MOST_BEHIND = 0.1  # s
_AS_GIVEN = "As given"


class Panel:
    """viser calls back on its own threads, so a control only queues what it wants done."""

    def __init__(self, stage: Stage, performance: Performance) -> None:
        self._stage, self._show, self._wishes = stage, performance, queue.SimpleQueue[Callable[[], object]]()
        self._errors = deque([0.0] * _PLOT_STEPS, maxlen=_PLOT_STEPS)
        gui: Any = stage.server.gui
        labels = [f"{i}. {name}" for i, name in enumerate(performance.library.names)]  # as --clip counts them
        self._clip = gui.add_dropdown("Clip", labels, initial_value=labels[performance.clip])
        self._playing = gui.add_checkbox("Playing", True)
        self._time = gui.add_slider("Seconds", 0, CONTROL_DT * performance.last_frame, CONTROL_DT, 0)
        self._when(self._clip.on_update, lambda label: self._choose(labels.index(label)))
        self._when(self._time.on_update, lambda seconds: performance.seek(round(seconds * CONTROL_HZ)))
        if performance.policy is not None:
            self._add_disturbances(gui)
            self._add_readouts(gui)

    def run(self) -> None:
        """Until interrupted."""
        pace = Metronome(CONTROL_DT, _MOST_BEHIND)
        for steps in count(1):
            while not self._wishes.empty():
                self._wishes.get()()
            if self._playing.value:
                self._show.step()
                self._errors.append(1000 * self._show.link_error)
            if steps % _READOUT_STEPS == 0:
                self._read_out()
            if not pace.is_late or steps % _READOUT_STEPS == 0:  # a slow machine drops pictures, not physics
                self._stage.draw(self._show.snapshot())
            pace.wait()

    def _when(self, listen: Callable[[Any], object], act: Callable[[Any], object]) -> None:
        def on_event(event: Any) -> None:
            if event.client is not None:  # and not this panel's own update
                value = event.target.value
                self._wishes.put(lambda: act(value))

        listen(on_event)

    def _choose(self, clip: int) -> None:
        self._show.seek(0, clip)
        self._time.max = CONTROL_DT * self._show.last_frame

    def _add_disturbances(self, gui: Any) -> None:
        show, given = self._show, self._show.config
        grounds = {_AS_GIVEN: {name: getattr(given, name) for name in GROUNDS["Flat"]}} | GROUNDS
        speed = gui.add_slider("Push (m/s)", 0, 4, 0.1, 1.5)
        self._when(gui.add_button("Push").on_click, lambda _: show.push(speed.value))
        payload = gui.add_slider("Payload (kg)", 0, max(15, given.payload), 0.5, given.payload)
        self._when(payload.on_update, lambda mass: show.change_world(show.config.replace(payload=mass)))
        ground = gui.add_dropdown("Ground", list(grounds))
        self._when(ground.on_update, lambda name: show.change_world(show.config.replace(**grounds[name])))

    def _add_readouts(self, gui: Any) -> None:
        self._error = gui.add_text("Link error", "", disabled=True)
        self._failures = gui.add_text("Failures", "0", disabled=True)
        self._seconds_ago = CONTROL_DT * np.arange(1 - _PLOT_STEPS, 1)
        self._plot = gui.add_uplot(
            (self._seconds_ago, np.array(self._errors)),
            (uplot.Series(label="s"), uplot.Series(label="mm", stroke="#228be6", width=2)),
            title="Link error (mm), last 5 s",
            scales={"x": uplot.Scale(time=False)},
            legend=uplot.Legend(show=False),
            aspect=1.8,
        )

    def _read_out(self) -> None:
        self._time.value = round(CONTROL_DT * self._show.frame, 2)
        if self._show.policy is not None:
            self._error.value, self._failures.value = f"{self._errors[-1]:.0f} mm", str(self._show.failures)
            self._plot.data = self._seconds_ago, np.array(self._errors)
