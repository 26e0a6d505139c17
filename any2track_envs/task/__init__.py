"""The task, as pure functions of the robot's state and the reference."""
