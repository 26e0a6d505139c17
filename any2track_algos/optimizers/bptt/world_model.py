"""A network that predicts the robot's next state from its state and PD targets."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from any2track_algos.common.device import constant
from any2track_algos.common.layout import Features, random_states
from any2track_algos.common.mirrored import MirroredMlp
from any2track_algos.common.symmetry import Halves
from any2track_algos.method import Method
from any2track_algos.optimizers.bptt.tensor_state import TensorState
from any2track_envs import robot
from any2track_envs.config import Config
from any2track_envs.kinematics import NUM_SOLE_POINTS
from any2track_envs.robot import CONTROL_DT, NUM_JOINTS, mirror_joints
from any2track_envs.state import FIELDS, State, mirror_states
from any2track_envs.world.disturbances import DYNAMICS_SETTINGS, DYNAMICS_SIZE, mirror_dynamics

PartT = TypeVar("PartT")

# The size of error that counts as 1 in the loss, for each field of the state.
_UNITS = {
    "gravity": 0.015,
    "heading": 0.03,
    "ang_vel": 0.35,
    "joint_pos": 0.04,
    "joint_vel": 2,
    "lin_vel": 0.08,
    "height": 0.005,
}
STATE_UNITS = np.array([_UNITS[name] for name, size in FIELDS.items() for _ in range(size)], np.float32)

# The ways in which a state can change, with their sizes.
FREEDOMS = {"ang_vel": 3, "joint_vel": NUM_JOINTS, "lin_vel": 3, "turn": 3, "joint_pos": NUM_JOINTS, "height": 1}


def by_freedom(**values: float) -> np.ndarray:
    return np.array([values[name] for name, size in FREEDOMS.items() for _ in range(size)], np.float32)


# Typical outputs of the network: changes of velocity, then corrections to the integration.
_OUTPUT_SCALE = by_freedom(ang_vel=0.7, joint_vel=2.5, lin_vel=0.15, turn=0.005, joint_pos=0.015, height=0.002)
_OUTPUT_SIZES = list(FREEDOMS.values())
_NEW_VELOCITY_SHARE = 0.75  # of the velocity's change that moves the pose within the step
_SPREAD_WEIGHT, _DELAY_WEIGHT = 0.1, 0.3
_TYPICAL_SPREAD, _TYPICAL_LATENESS = 0.5, 0.05  # of an embedding, and in rad

_KP, _KD = robot.KP / robot.TORQUE_LIMIT, robot.KD / robot.TORQUE_LIMIT


class ExtraInputs(NamedTuple):
    """What the model reads of the circumstances, in this order. It goes without those that never vary."""

    dynamics: bool = False  # the true ones
    embedding: int = 0  # so many values from the method's encoder, in their place
    delay: bool = False  # and how far it leaves the motors' target behind

    @classmethod
    def of(cls, config: Config, method: Method) -> Self:
        guesses = any(stage.encoder for stage in method.stages())
        varied = any(getattr(config, name) != Config.model_fields[name].default for name in DYNAMICS_SETTINGS)
        embedding = method.ear.in_features if guesses and isinstance(method.ear, nn.Linear) else 0
        return cls(varied and not guesses, embedding, config.action_delay[1] > 0)

    def arrange(self, dynamics: PartT, embedding: PartT, *delay: PartT) -> list[PartT]:
        """Those of the parts that the model reads."""
        return [dynamics] * self.dynamics + [embedding] * bool(self.embedding) + [*delay] * self.delay

    def features(self, rng: np.random.Generator, count: int) -> Features:
        dynamics, delay = rng.random((count, DYNAMICS_SIZE), np.float32), rng.random((count, 1))
        lateness, (embedding, other) = rng.random((count, NUM_JOINTS)), rng.random((2, count, self.embedding))
        images = self.arrange(mirror_dynamics(dynamics), other, delay, mirror_joints(lateness))  # an embedding has none
        return Features(self.arrange(dynamics, embedding, delay, lateness), images)


def features(state: TensorState, target: Tensor, extras: Sequence[Tensor] = (), ground: Tensor | None = None) -> Tensor:
    """`ground` (N, 21) is its height under each contact point, less that under the root."""
    lag = target - state.joint_pos
    effort = nn.functional.hardtanh(state.constant(_KP) * lag - state.constant(_KD) * state.joint_vel)
    clearance = state.height + state.pose.rise
    clearance = clearance if ground is None else clearance - ground
    soles = clearance[:, :NUM_SOLE_POINTS]
    contact = [clearance.clamp(max=0.3), torch.sigmoid(-80 * clearance), torch.tanh(25 * soles)]
    body = [state.height, state.gravity, state.lin_vel, state.ang_vel, state.joint_pos, state.joint_vel]
    return torch.cat([*body, lag, effort, *contact, *extras], dim=1)


class WorldModel(nn.Module):
    def __init__(self, widths: Sequence[int], extra_inputs: ExtraInputs) -> None:
        super().__init__()
        self.extra_inputs = extra_inputs
        self.network = MirroredMlp(_feature_mirror(extra_inputs), widths, freedom_features().halves)
        guesses_delay = extra_inputs.embedding and extra_inputs.delay
        self.delay_head = nn.Linear(extra_inputs.embedding, 1) if guesses_delay else None

    def fit_inputs(self, states: Tensor, targets: Tensor, circumstances: Any) -> None:
        """Standardise by a sample. An untrained policy and encoder barely vary, so theirs get typical spreads."""
        dynamics, delay = circumstances.dynamics, circumstances.delay
        embedding = _TYPICAL_SPREAD * torch.randn(len(states), self.extra_inputs.embedding)
        extras = self.extra_inputs.arrange(dynamics, embedding, delay, _TYPICAL_LATENESS * torch.randn_like(targets))
        self.network.fit_inputs(features(TensorState(states), targets, extras))

    def forget_extras(self, dynamics: np.ndarray) -> None:
        """After a stage with fixed `dynamics`: weights on inputs that never varied have drifted, unseen by the loss."""
        zeros = map(np.zeros, (self.extra_inputs.embedding, 1 + NUM_JOINTS))
        values, plain = np.concatenate([[], *self.extra_inputs.arrange(dynamics, *zeros)]), self.network.to_plain()
        plain.hold(slice(len(plain.bypass) - len(values), None), values)
        self.network.load_plain(plain)

    def embedding_loss(self, embedding: Tensor, delay: Tensor) -> Tensor:
        """What prediction alone would not ask of an embedding.

        Left to itself it stays too faint for the policy to hear, and omits the delay, which the model is told.
        """
        loss = _SPREAD_WEIGHT * (embedding.std(0, correction=0) - _TYPICAL_SPREAD).square().mean()
        if self.delay_head is None:
            return loss
        return loss + _DELAY_WEIGHT * nn.functional.mse_loss(self.delay_head(embedding), delay)

    def forward(
        self, state: TensorState, target: Tensor, extras: Sequence[Tensor] = (), ground: Tensor | None = None
    ) -> Tensor:
        """The next state's vector, with its height still measured from the ground that was under the root."""
        outputs = self.network(features(state, target, extras, ground)) * state.constant(_OUTPUT_SCALE)
        d_ang_vel, d_joint_vel, d_lin_vel, d_turn, d_joint_pos, d_height = outputs.split_with_sizes(
            _OUTPUT_SIZES, dim=1
        )

        def travel(velocity: Tensor, change: Tensor, correction: Tensor) -> Tensor:
            return correction.add(velocity.add(change, alpha=_NEW_VELOCITY_SHARE), alpha=CONTROL_DT)

        # Vectors that are fixed in the world turn the other way in the pelvis's frame; here to second order.
        fixed = torch.stack([state.gravity, state.heading, state.lin_vel + d_lin_vel], dim=1)
        turn = travel(state.ang_vel, d_ang_vel, d_turn)[:, None]
        swept = torch.linalg.cross(fixed, turn)
        gravity, heading, lin_vel = (fixed + torch.add(swept, torch.linalg.cross(swept, turn), alpha=0.5)).unbind(1)
        sinking = (state.gravity * state.lin_vel.add(d_lin_vel, alpha=_NEW_VELOCITY_SHARE)).sum(1, keepdim=True)
        height = (state.height + d_height).sub(sinking, alpha=CONTROL_DT)
        joint_pos = state.joint_pos + travel(state.joint_vel, d_joint_vel, d_joint_pos)
        ang_vel, joint_vel = state.ang_vel + d_ang_vel, state.joint_vel + d_joint_vel
        return torch.cat([gravity, heading, ang_vel, joint_pos, joint_vel, lin_vel, height], dim=1)


def open_loop_loss(step: Callable[[TensorState, Tensor], Tensor], states: Tensor, targets: Tensor) -> Tensor:
    """Huber error of predictions from states (steps + 1, N, 71) and targets (steps, N, 29)."""
    predicted = [states[0]]
    for target in targets:
        predicted.append(step(TensorState(predicted[-1]), target))
    units = constant(STATE_UNITS, states)
    return nn.functional.smooth_l1_loss(torch.stack(predicted[1:]) / units, states[1:] / units, beta=0.3)


def _feature_mirror(extra_inputs: ExtraInputs) -> Halves:
    rng = np.random.default_rng(0)
    states = random_states(rng, 128)
    targets = rng.normal(size=(len(states), NUM_JOINTS)).astype(np.float32)
    sides = (states, targets), (mirror_states(states), mirror_joints(targets))
    own = Features(*([features(TensorState(torch.from_numpy(s)), torch.from_numpy(t)).numpy()] for s, t in sides))
    return (own + extra_inputs.features(rng, len(states))).halves


def freedom_features() -> Features:
    def outputs(rates: State, poses: State) -> list[np.ndarray]:
        return [rates.ang_vel, rates.joint_vel, rates.lin_vel, poses.ang_vel, poses.joint_pos, poses.height]

    rng = np.random.default_rng(0)
    samples = random_states(rng), random_states(rng)
    return Features(outputs(*map(State, samples)), outputs(*(State(mirror_states(s)) for s in samples)))
