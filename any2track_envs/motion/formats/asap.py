"""The joblib pickles of ASAP and PBHC: clips by name, each like GMR's under other keys."""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

from any2track_envs.motion.containers.arrays import MAX_UNPACKED_BYTES
from any2track_envs.motion.formats import gmr
from any2track_envs.motion.recording import Recording
from any2track_envs.validation import within

KEY = "root_trans_offset"


def read(clips: Mapping[str, Any]) -> list[Recording]:
    recordings, size = [], 0
    for name, clip in clips.items():
        with within(f"clip {name!r}"):
            if not isinstance(clip, dict):
                raise ValueError("it is no dict")
            recording = gmr.read(clip, "ASAP or PBHC pickle", KEY, "dof")
        if (size := size + recording.poses.nbytes) > MAX_UNPACKED_BYTES:
            raise ValueError("it unpacks to more than the limit of 1 GiB")
        recordings.append(recording._replace(name=PureWindowsPath(name).name))  # a name may be a path, with / or \
    return recordings
