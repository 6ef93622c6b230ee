import numpy as np

from scenegaze.records import Method, Person

GUESS: float

def describe(
    make: type[Person], ids: np.ndarray, methods: list[Method], *numbers: np.ndarray | int
) -> list[Person]: ...
