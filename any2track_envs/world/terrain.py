"""One large OpenSimplex height map that repeats, so that no motion can walk off it."""

from functools import lru_cache

import numpy as np
from scipy.ndimage import map_coordinates

from any2track_envs.config import Config

PERIOD = 40.0  # m
_CELLS = 512  # per period
CELL = PERIOD / _CELLS
_MARGIN_CELLS = 32  # repeated beyond each edge: a robot whose root is inside stands wholly on the map
_PATCH_CELLS, _BLEND_CELLS = 64, 16
# The paper's maps use Perlin noise and are never stretched to their range. These two give OpenSimplex
# the same spread (2.6 cm in a range of 30 cm) and the same mean slope (8 to 9 degrees).
_SPREAD_PER_RANGE = 0.026 / 0.3
_FREQUENCY = 1.42
_BOARD_COUNT = 2900

_Range = tuple[float, float]


class Terrain:
    """Heights in m around 0, indexed [y, x] and centred on the origin."""

    def __init__(self, config: Config) -> None:
        shape = config.terrain_scale, config.terrain_octaves, config.terrain_persistence, config.terrain_lacunarity
        if config.terrain_shape == "boards":
            relief = _boards(config.terrain_seed, config.spared)
        else:
            relief = np.clip(_SPREAD_PER_RANGE * _patchwork(config.terrain_seed, config.spared, *shape), -0.5, 0.5)
        self.heights = np.pad(config.terrain_height * relief, (_MARGIN_CELLS, _MARGIN_CELLS + 1), mode="wrap")
        self.half_width = (len(self.heights) - 1) * CELL / 2

    def height_at(self, xy: np.ndarray) -> np.ndarray:
        return map_coordinates(self.heights, (xy[:, ::-1].T + self.half_width) / CELL, order=1, mode="nearest")


def _boards(seed: int, spared: float) -> np.ndarray:
    """Rectangles from 0.3 to 1.2 m, each a sixth to a half of the range thick, that would cover the floor once."""
    rng, field = np.random.default_rng(seed), np.zeros((_CELLS, _CELLS))
    for _ in range(round((1 - spared) * _BOARD_COUNT)):
        rows, columns = (np.arange(size) + rng.integers(_CELLS) for size in rng.integers(4, 16, 2))
        field[np.ix_(rows % _CELLS, columns % _CELLS)] += rng.uniform(1 / 6, 1 / 2)
    return field.clip(max=1) - 0.5


@lru_cache(maxsize=4)
def _patchwork(seed: int, flat_share: float, *ranges: _Range) -> np.ndarray:
    """Patches of unit spread, or flat, each with noise parameters of its own, faded into each other."""
    rng, field = np.random.default_rng(seed), np.zeros((_CELLS, _CELLS))
    cells = np.arange(_PATCH_CELLS + _BLEND_CELLS)
    # The squares of overlapping fades sum to 1, which keeps the spread even.
    fade = np.sin(np.pi / 2 * np.minimum(np.minimum(cells + 0.5, len(cells) - cells - 0.5) / _BLEND_CELLS, 1))
    for row in range(0, _CELLS, _PATCH_CELLS):
        for column in range(0, _CELLS, _PATCH_CELLS):
            if flat_share and rng.random() < flat_share:
                continue
            patch = _fractal_noise(rng, cells, *(rng.uniform(*span) for span in ranges))
            field[np.ix_((row + cells) % _CELLS, (column + cells) % _CELLS)] += np.outer(fade, fade) * patch
    return field


def _fractal_noise(
    rng: np.random.Generator, cells: np.ndarray, scale: float, octaves: float, persistence: float, lacunarity: float
) -> np.ndarray:
    from opensimplex import OpenSimplex  # slow to import, and flat ground does without it

    noise, total = OpenSimplex(int(rng.integers(2**31))), np.zeros((len(cells), len(cells)))
    for octave in range(int(octaves)):
        x, y = rng.uniform(0, 256, (2, 1)) + cells * _FREQUENCY * lacunarity**octave / scale
        total += persistence**octave * noise.noise2array(x, y)
    return (total - total.mean()) / total.std()
