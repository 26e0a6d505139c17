"""The joblib pickles of ASAP and PBHC: clips by name, each like GMR's under other keys."""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

from any2track_envs.motion.formats import gmr
from any2track_envs.motion.recording import Recording
from any2track_envs.validation import within

KEY = "root_trans_offset"


def read(clips: Mapping[str, Any]) -> list[Recording]:
    recordings = []
    for name, clip in clips.items():
        with within(f"clip {name!r}"):
            if not isinstance(clip, dict):
                raise ValueError("it is no dict")
            recording = gmr.read(clip, "ASAP or PBHC pickle", KEY, "dof")
        recordings.append(recording._replace(name=PureWindowsPath(name).name))  # a name may be a path, with / or \
    return recordings
