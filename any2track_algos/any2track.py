"""`any2track` and its two ablations: AnyAdapter, from section III-B of the paper (arXiv 2509.13833)."""

from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from any2track_algos.common.at_rest import once_at_rest
from any2track_algos.common.dense import DenseMlp
from any2track_algos.common.experience import MOST_AHEAD, Experience, Windows
from any2track_algos.common.history import History
from any2track_algos.common.layout import Layout
from any2track_algos.common.networks import history_encoder
from any2track_algos.common.settings import MethodSettings, ReplaySettings, Share, Width
from any2track_algos.common.tensors import suits_bfloat16
from any2track_algos.method import Method, Moments, Stage

_CONVOLUTIONS = (64, 9, 5), (64, 6, 3)


class _Encoding(Method):
    """Eq. 2: the history encoder."""

    class Settings(MethodSettings):
        embedding_size: Width = 128
        """Values that stand for the dynamics."""

    stateless = True

    def __init__(self, layout: Layout, settings: Settings) -> None:
        super().__init__(layout, settings, settings.embedding_size)
        self.encoder = history_encoder(layout.frame, _CONVOLUTIONS, settings.embedding_size)

    def embed(self, moments: Moments) -> Tensor | None:
        return self.encoder(moments.history)


class NoAdapter(_Encoding):
    """Any2Track without the adapter: one stage trains the whole tracker on the world model's embedding."""

    class Settings(_Encoding.Settings, ReplaySettings):
        world_model_widths: Annotated[tuple[Width, ...], Field(min_length=1)] = (256, 256)
        """Hidden layers of the world model."""
        prediction_steps: Annotated[int, Field(ge=1, le=MOST_AHEAD)] = 20
        """Steps that the world model predicts from its own output: N in Eq. 4."""
        replay_batch: PositiveInt = 32
        """Windows per update of the world model and the encoder."""

    privileged_terms = ("true_state",)
    training_only = ("world_model",)

    def __init__(self, layout: Layout, settings: Settings) -> None:
        super().__init__(layout, settings)
        self._state, state_size = layout.columns("true_state"), layout.privileged_terms["true_state"].size
        self._reading = layout.frame - layout.actions.size  # a frame is the end of the true state, then the target
        inputs = state_size + layout.actions.size + settings.embedding_size
        self.world_model = DenseMlp(inputs, settings.world_model_widths, state_size)

    def stages(self) -> list[Stage]:
        return [Stage(policy=[self.tracker, self.ear], replay=[self.encoder, self.world_model], encoder=self.encoder)]

    def replay_loss(self, experience: Experience) -> Tensor:
        """Eq. 4, in standardised units. Steps past an episode's end do not count."""
        windows = experience.sample(self.settings.replay_batch, ahead=self.settings.prediction_steps)
        errors = (self.predict_states(windows) - windows.privileged[:, 1:, self._state]).abs().sum(2)
        return (errors * windows.valid).sum(1).mean()

    def predict_states(self, windows: Windows) -> Tensor:
        """Eq. 3, (N, steps, size). Each prediction also joins the history, from which the next embedding comes."""
        frames, states = windows.history.frames(), [windows.privileged[:, 0, self._state]]
        channels, kernel, stride = _CONVOLUTIONS[0]
        rough = suits_bfloat16(frames.numel() * channels * kernel // stride)
        for target in windows.frames[:, :, self._reading :].unbind(1):
            with torch.autocast("cpu", torch.bfloat16, enabled=rough):
                embedding = self.encoder(History.of(frames)).float()
            states.append(states[-1] + self.world_model(torch.cat([states[-1], target, embedding], dim=1)))
            frames = torch.cat([frames[:, 1:], torch.cat([self._as_read(states[-1]), target], dim=1)[:, None]], dim=1)
        return torch.stack(states[1:], dim=1)

    def _as_read(self, state: Tensor) -> Tensor:
        """The part of a state that sensors give, standardised as a frame is."""
        states, frames, size = self.standardise_privileged, self.standardise_frames, self._reading
        raw = state * states.spread[self._state] + states.mean[self._state]
        return (raw[:, -size:] - frames.mean[:size]) / frames.spread[:size]


class NoWorldModel(_Encoding):
    """Any2Track without the world model: the policy's own loss trains the encoder."""

    class Settings(_Encoding.Settings):
        base_share: Share = 0.5
        """Share of the budget that trains the base tracker, without disturbances; none with init."""
        adapt_inputs: bool = False
        """Give twins to the two matrices that read the observation too, so that every weight has one."""

    has_frozen_base = True

    def __init__(self, layout: Layout, settings: Settings) -> None:
        super().__init__(layout, settings)
        # The adapter's first layer is `ear`. Each later one reads what its frozen twin does, and the two are summed
        # before the nonlinearity, so it amounts to a change of the twin's weights.
        tracker = self.tracker
        twins = tracker.layers if settings.adapt_inputs else [*tracker.weights[1:], *tracker.biases[1:]]
        self._twins = [next(i for i, layer in enumerate(tracker.layers) if layer is twin) for twin in twins]
        self.adapter = nn.ParameterList(torch.zeros_like(twin) for twin in twins)
        self._final_layers: list[Tensor] = []

    def stages(self) -> list[Stage]:
        return self._after_base(Stage(policy=[self.ear, self.adapter, self.encoder]))

    def embed(self, moments: Moments) -> Tensor | None:
        return super().embed(moments) if self.stages()[self.stage].disturbed else None

    def forward(self, observations: Tensor, embedding: Tensor | None) -> Tensor:
        if embedding is None:
            return self.tracker(observations)
        return self.tracker(observations, self.ear(embedding), self._final_layers or once_at_rest(self._adapted_layers))

    def prepare_to_act(self) -> None:
        self._final_layers = self._adapted_layers()

    def _adapted_layers(self) -> list[Tensor]:
        layers: list[Tensor] = list(self.tracker.layers)
        for twin, change in zip(self._twins, self.adapter, strict=True):
            layers[twin] = layers[twin] + change
        return layers

    def _after_base(self, adapting: Stage) -> list[Stage]:
        share = self.settings.base_share
        base = [] if self.settings.init else [Stage(policy=[self.tracker], share=share, disturbed=False, history=False)]
        return [*base, adapting._replace(share=1 - share)]


class Any2Track(NoWorldModel, NoAdapter):
    """The paper's method: a frozen base tracker, and an adapter that hears a world model's embedding of history."""

    class Settings(NoWorldModel.Settings, NoAdapter.Settings):
        pass

    def stages(self) -> list[Stage]:
        return self._after_base(Stage([self.ear, self.adapter], [self.encoder, self.world_model], encoder=self.encoder))
