"""The clips that methods train on, and those that are held out to score them on."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Self

from any2track_envs.evaluation.trials import TRIAL_STEPS
from any2track_envs.motion.clip import Motion
from any2track_envs.motion.loading import fingerprint
from any2track_envs.validation import within


def chosen_clips(motions: Sequence[Motion], clips: tuple[int, ...] | None) -> Sequence[Motion]:
    return motions if clips is None else [motions[clip] for clip in clips]


class Part(NamedTuple):
    clips: tuple[int, ...] | None  # indices among all motions; None for every one
    fingerprint: str
    size: int
    seconds: float
    trial_steps: float  # on average

    @classmethod
    def of(cls, motions: Sequence[Motion], clips: tuple[int, ...] | None) -> Self:
        chosen = chosen_clips(motions, clips)
        steps = sum(len(motion) * min(len(motion), TRIAL_STEPS) for motion in chosen) / sum(map(len, chosen))
        return cls(clips, fingerprint(chosen), len(chosen), round(sum(motion.duration for motion in chosen), 2), steps)


def split(motions: Sequence[Motion], used: Sequence[str], held_out: Sequence[str]) -> tuple[Part, Part | None]:
    """From patterns for the clips that are `used`, by default all, and for those that are `held_out`."""
    if not (used or held_out):
        return Part.of(motions, None), None
    with within("clips"):
        chosen = _fitting(motions, used or ["*"])
    with within("held_out"):
        held = _fitting(motions, held_out)
        if not (trained := chosen - held):
            raise ValueError("it leaves no clip to train on")
    return Part.of(motions, tuple(sorted(trained))), Part.of(motions, tuple(sorted(held))) if held else None


def _fitting(motions: Sequence[Motion], patterns: Sequence[str]) -> set[int]:
    """A pattern may fit a clip's name or its file's whole path, in any letter case."""
    labels = [(motion.name, Path(motion.source).absolute().as_posix() if motion.source else "") for motion in motions]
    found = set[int]()
    for pattern in patterns:
        fitting = {i for i, names in enumerate(labels) if any(fnmatchcase(n.lower(), pattern.lower()) for n in names)}
        if not fitting:
            raise ValueError(f"{pattern!r} fits no clip's name or path")
        found |= fitting
    return found
