"""Every setting of an environment. The defaults are the paper's task on flat ground, undisturbed."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from any2track_envs.validation import Settings


def _ordered(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"a range is (low, high), got {span}")
    return span


_Ordered = AfterValidator(_ordered)
PositiveRange = Annotated[tuple[PositiveFloat, PositiveFloat], _Ordered]
NonNegativeRange = Annotated[tuple[NonNegativeFloat, NonNegativeFloat], _Ordered]
_MassChange = Annotated[float, Field(gt=-7.8, le=100)]  # the torso weighs 7.8 kg
_Delay = Annotated[float, Field(ge=0, le=0.02)]
_Octaves = Annotated[float, Field(ge=1, le=12)]


class Reward(Settings):
    """One term: weight * exp(-size / scale), or weight * size where there is no scale."""

    weight: float
    scale: PositiveFloat | None = None
    norm: Literal["l1", "l2", "squares"] = "l1"
    """How the term's residual becomes its size."""


# Weights are the paper's. It gives no scales, so those follow its code; a mean of n values has n in its scale.
TABLE_II = {
    "upper_body_position": Reward(weight=1.0, scale=1.0),
    "lower_body_position": Reward(weight=0.5, scale=1.0),
    "torso_tilt": Reward(weight=1.0, scale=0.2),
    "body_rotation": Reward(weight=0.5, scale=1.0 * 30),
    "body_linear_velocity": Reward(weight=0.5, scale=5.0 * 90, norm="squares"),
    "body_angular_velocity": Reward(weight=0.5, scale=50.0 * 90, norm="squares"),
    "joint_position": Reward(weight=0.75, scale=10.0),
    "joint_velocity": Reward(weight=0.5, scale=50.0),
    "root_linear_velocity": Reward(weight=1.0, scale=1.0),
    "root_angular_velocity": Reward(weight=1.0, scale=10.0),
    "root_height": Reward(weight=1.0, scale=0.1),
    "feet_height": Reward(weight=1.0, scale=0.2),
    "target_rate": Reward(weight=-0.5, norm="squares"),
    "joint_velocity_rate": Reward(weight=-1e-6, norm="squares"),
    "torque": Reward(weight=-2e-5, norm="squares"),
    "joint_position_limit": Reward(weight=-10.0),
    "joint_velocity_limit": Reward(weight=-5.0),
    "self_collision": Reward(weight=-10.0),
    "termination": Reward(weight=-200.0),
}

_LEG, _WAIST, _ARM = (1.2, 0.8, 0.8, 1.0, 1.2, 0.8), (0.4, 0.3, 0.3), (0.4, 0.4, 0.5, 0.4, 0.3, 0.3, 0.3)


class Task(Settings):
    """What a policy sees, what its action means, and what it earns."""

    observations: Annotated[tuple[str, ...], Field(min_length=1)] = (
        "gyro",
        "gravity",
        "joint_position",
        "joint_velocity",
        "last_action",
        "joint_position_error",
        "joint_velocity_error",
        "goal_root",
        "goal_links",
    )
    """The policy's observation terms, in order."""
    privileged_observations: Annotated[tuple[str, ...], Field(min_length=1)] = ("true_state", "root_error", "dynamics")
    """Terms that no real robot measures. Returned only with privileged=True."""
    rewards: dict[str, Reward] = TABLE_II
    """The whole table of reward terms, like {"root_height": {"weight": 1, "scale": 0.1}}."""
    action_origin: Literal["reference", "default"] = "reference"
    """The pose that a zero action asks for: the next reference frame (Eq. 1), or the default stance."""
    action_scale: Annotated[tuple[PositiveFloat, ...], Field(min_length=29, max_length=29)] = (
        _LEG * 2 + _WAIST + _ARM * 2
    )
    """Radians per unit of action, for each joint: alpha in Eq. 1."""
    velocity_feedforward: bool = False
    """Lead the PD target by the reference's joint velocity, so that damping does not drag behind the motion."""


class Config(Task):
    """A task and the world that it is set in. A range is drawn uniformly, anew for each episode."""

    substeps: Annotated[int, Field(ge=1, le=100)] = 4
    """Physics steps per 20 ms control step."""
    episode_seconds: Annotated[float, Field(ge=0.02, le=1e6)] = 20.0
    """An episode is truncated after this long, or at the end of its clip."""
    max_link_error: PositiveFloat = 0.2
    """An episode terminates when the mean link error exceeds this, in m."""
    max_height_error: PositiveFloat = 0.2
    """An episode terminates when the root height error exceeds this, in m."""
    uniform_starts: Annotated[float, Field(ge=0, le=1)] = 0.6
    """The least share of episodes that start anywhere; the others start shortly before recent failures."""

    floor_friction: PositiveRange = (0.6, 0.6)
    """Sliding friction of the ground."""
    terrain_height: Annotated[float, Field(ge=0, le=2)] = 0.0
    """Elevation range of the terrain in m; 0 is a plane."""
    terrain_shape: Literal["noise", "boards"] = "noise"
    """The paper's rolling ground, or flat boards that lie about and on each other."""
    ground_softness: Annotated[float, Field(ge=0, le=2)] = 0.0
    """0 is rigid; 1 is a foam mat, into which a standing robot sinks about 2 cm."""
    terrain_scale: PositiveRange = (10.0, 16.0)
    """Size of the largest bumps, in 7.8 cm cells."""
    terrain_octaves: Annotated[tuple[_Octaves, _Octaves], _Ordered] = (5.0, 8.0)
    """Layers of noise, rounded down."""
    terrain_persistence: PositiveRange = (0.3, 0.5)
    """Amplitude of each layer over the one before."""
    terrain_lacunarity: PositiveRange = (2.0, 4.0)
    """Frequency of each layer over the one before."""
    terrain_seed: NonNegativeInt = 0
    """Chooses the map. Each episode starts at a new place on it."""

    push_speed: NonNegativeRange = (0.0, 0.0)
    """Horizontal velocity that a push adds to the root, in m/s."""
    push_interval: PositiveRange = (5.0, 10.0)
    """Seconds between pushes."""

    torso_mass: Annotated[tuple[_MassChange, _MassChange], _Ordered] = (0.0, 0.0)
    """Mass added to the torso, in kg."""
    torso_com: NonNegativeFloat = 0.0
    """Largest shift of the torso's centre of mass along each axis, in m."""
    joint_friction: NonNegativeRange = (1.0, 1.0)
    """Factor on each joint's dry friction."""
    armature: PositiveRange = (1.0, 1.0)
    """Factor on each joint's rotor inertia."""
    joint_offset: NonNegativeFloat = 0.0
    """Largest error in each encoder's zero, in rad."""

    sensor_noise: NonNegativeFloat = 0.0
    """Factor on the sensor noise; 1 is the paper's."""
    action_delay: Annotated[tuple[_Delay, _Delay], _Ordered] = (0.0, 0.0)
    """Seconds before a new target reaches the motors, at most one control step."""
    payload: NonNegativeFloat = 0.0
    """A fixed load on the back, in kg."""
    rope_length: NonNegativeFloat = 0.0
    """Length in m of a rope from the back to a point above the start; 0 is no rope."""
    rope_slack: NonNegativeFloat = 0.1
    """How much of the rope hangs loose at the start, in m."""
    spared: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Chance that an episode goes without each of: rough ground, other friction, body changes, sensor errors, delay."""
    disturbances: dict[str, float] = Field(default={})
    """Disturbances of your own, each with its strength, like {"wind": 20}."""

    def undisturbed(self) -> "Config":
        """The same task and episodes, for the nominal robot on flat ground."""
        return Config(**{name: getattr(self, name) for name in UNDISTURBING}, push_interval=self.push_interval)

    def with_task(self, task: Task) -> "Config":
        if isinstance(task, Config):
            raise ValueError("task takes a Task, and would lose a Config's disturbances; pass those as settings")
        return self.replace(**{name: getattr(task, name) for name in Task.model_fields})

    @property
    def task(self) -> Task:
        return Task(**{name: getattr(self, name) for name in Task.model_fields})


# The settings that are no disturbance.
UNDISTURBING = (
    *Task.model_fields,
    "substeps",
    "episode_seconds",
    "max_link_error",
    "max_height_error",
    "uniform_starts",
)
