"""Random numbers that depend on a row's position, and not on how the file was cut into batches."""

import numpy as np
from numpy.typing import NDArray


def row_uniforms(seeds: list[int], first_row: int, shape: tuple[int, ...]) -> NDArray[np.float64]:
    return np.random.Generator(np.random.PCG64(seeds).advance(first_row * shape[1])).random(shape)
