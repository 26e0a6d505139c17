"""`dwl`: Denoising World Model Learning (Gu et al., arXiv 2408.14472)."""

from pydantic import NonNegativeFloat
from torch import Tensor, nn

from any2track_algos.common.layout import Layout
from any2track_algos.common.networks import HistoryConvolutions, mlp
from any2track_algos.common.settings import MethodSettings, Width
from any2track_algos.method import Method, Moments

_RUN = (32, 14, 13)  # the GRU reads the window as 6 runs of frames; frame by frame, it would cost 13 times as much


class Dwl(Method):
    """Encode the noisy history so that a decoder can rebuild the privileged state from it."""

    class Settings(MethodSettings):
        embedding_size: Width = 24
        """Values in the latent state."""
        gru_size: Width = 48
        """Hidden units of the encoder."""
        reconstruction_weight: NonNegativeFloat = 0.2
        """Of the decoder's mean squared error, beside the policy's loss."""
        sparsity_weight: NonNegativeFloat = 0.0004
        """Of the latent state's mean absolute value."""

    training_only = ("decoder",)
    stateless = True

    def __init__(self, layout: Layout, settings: Settings) -> None:
        super().__init__(layout, settings, settings.embedding_size)
        self.runs = HistoryConvolutions(layout.frame, [_RUN])
        self.gru = nn.GRU(self.runs.channels, settings.gru_size, batch_first=True)
        self.latent = nn.Linear(settings.gru_size, settings.embedding_size)
        self.decoder = mlp(settings.embedding_size, 64, layout.privileged.size)

    def embed(self, moments: Moments) -> Tensor:
        _, hidden = self.gru(self.runs(moments.history))
        return self.latent(hidden[0])

    def losses(self, moments: Moments, embedding: Tensor) -> dict[str, Tensor]:
        error = nn.functional.mse_loss(self.decoder(embedding), moments.privileged)
        return {
            "reconstruction_loss": self.settings.reconstruction_weight * error,
            "sparsity_loss": self.settings.sparsity_weight * embedding.abs().mean(),
        }
