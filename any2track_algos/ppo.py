"""`ppo`: the tracker alone, blind to its past."""

from any2track_algos.method import Method


class Ppo(Method):
    """The tracker alone, with no history."""

    has_history = False
    stateless = True
