import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from any2track_algos.common.dense import DenseMlp
from any2track_algos.common.mirrored import MirroredMlp
from any2track_algos.common.mlp_policy import Mlp
from any2track_algos.common.networks import start_from
from any2track_algos.common.soap import Soap
from any2track_algos.common.symmetry import Halves


def mirror(x):
    """Two swapped pairs, one with a change of sign; two negated features; one unchanged."""
    return x[:, [1, 0, 3, 2, 4, 5, 6]] * np.array([1, 1, -1, -1, -1, -1, 1], np.float32)


def random_network(seed):
    torch.manual_seed(seed)
    sample = 2 * torch.randn(20, 7) + 1
    halves = Halves.between([sample.numpy()], [mirror(sample.numpy())])
    network = MirroredMlp(halves, (12, 6), halves, output_scale=0.7)
    network.fit_inputs(sample)
    for parameter in network.parameters():
        parameter.data += torch.randn_like(parameter)
    return network, sample


@given(st.integers(0, 1000))
def test_a_mirrored_input_gives_the_mirrored_output(seed):
    network, x = random_network(seed)
    with torch.no_grad():
        np.testing.assert_allclose(network(torch.from_numpy(mirror(x.numpy()))), mirror(network(x).numpy()), atol=1e-4)


@given(st.integers(0, 1000))
def test_the_plain_form_is_the_same_function_with_the_same_gradient(seed):
    network, x = random_network(seed)
    plain = Mlp.from_arrays(network.to_plain().to_arrays())
    units = x.requires_grad_()
    for layer, (matrix, bias) in enumerate(zip(plain.matrices, plain.biases, strict=True)):
        units = (torch.nn.functional.hardswish(units) if layer else units) @ torch.tensor(matrix) + torch.tensor(bias)
    stock = units + x @ torch.tensor(plain.bypass)
    np.testing.assert_allclose(network(x).detach(), stock.detach(), atol=1e-3)
    np.testing.assert_allclose(plain(x.detach().numpy()), stock.detach(), atol=1e-3)
    ours, theirs = (torch.autograd.grad(y.sin().sum(), x)[0] for y in (network(x), stock))
    np.testing.assert_allclose(ours, theirs, atol=1e-2)


def test_weight_gradients_match_finite_differences():
    network, x = random_network(0)
    probe = torch.randn(20, 7)
    gradients = torch.autograd.grad((network(x) * probe).sum(), list(network.parameters()))
    for parameter, gradient in zip(network.parameters(), gradients, strict=True):
        nudge, losses = 1e-3 * gradient.sign(), []
        for step in (nudge, -2 * nudge):
            parameter.data += step
            losses.append((network(x) * probe).sum().item())
        parameter.data += nudge
        assert (losses[0] - losses[1]) / 2 == pytest.approx((gradient * nudge).sum().item(), rel=0.02)


def test_features_with_no_mirror_image_reach_both_halves():
    x = np.random.default_rng(0).normal(size=(20, 3)).astype("f")
    np.testing.assert_array_equal(Halves.between([x], [x + 1]).split(x), [x, x])


@given(st.integers(0, 1000), st.booleans())
def test_a_network_takes_over_a_plain_one_whatever_its_own_standardisation(seed, mirrored):
    source, x = random_network(seed)
    network = random_network(seed + 1)[0] if mirrored else DenseMlp(7, (12, 6), 7, output_scale=0.3)
    network.fit_inputs(3 * x + 2)
    network.load_plain(source.to_plain())
    for result in network(x).detach(), network.to_plain()(x.numpy()):
        np.testing.assert_allclose(result, source(x).detach(), atol=2e-3)


def test_a_lopsided_tracker_is_refused_by_a_mirrored_network():
    network, x = random_network(0)
    lopsided = DenseMlp(7, (12, 6), 7, output_scale=100)
    with pytest.raises(ValueError, match="left and right"):
        start_from(network, lopsided.to_plain(), x)


def test_a_nudges_gradient_matches_finite_differences():
    network, x = random_network(0)
    nudge, direction = torch.zeros(20, 12, requires_grad=True), 1e-2 * torch.randn(20, 12)
    (gradient,) = torch.autograd.grad(network.requires_grad_(False)(x, nudge).sum(), nudge)
    change = (network(x, direction) - network(x, -direction)).sum() / 2
    assert change.item() == pytest.approx((gradient * direction).sum().item(), rel=0.03)


def test_soap_solves_an_ill_conditioned_regression_that_adam_cannot():
    torch.manual_seed(0)
    x = torch.randn(1, 200, 16) * torch.logspace(0, -2, 16) @ torch.linalg.qr(torch.randn(16, 16)).Q
    y = x @ torch.randn(1, 16, 4)
    ours, theirs = (torch.zeros(1, 16, 4, requires_grad=True) for _ in range(2))
    soap, adam = Soap([ours], momentum=0.9), torch.optim.Adam([theirs])
    for rate in np.linspace(0.1, 0.001, 150):
        soap.minimise((x @ ours - y).square().mean(), rate)
        adam.param_groups[0]["lr"] = rate
        adam.zero_grad()
        (x @ theirs - y).square().mean().backward()
        adam.step()
    assert (x @ ours - y).square().mean() < (x @ theirs - y).square().mean() / 10


def test_soap_skips_a_gradient_that_is_not_finite():
    weights = torch.ones(1, 2, 2, requires_grad=True)
    soap = Soap([weights], momentum=0.9)
    soap.minimise(weights.sum() * torch.nan, 0.1)
    assert (weights == 1).all()
    soap.minimise(weights.sum(), 0.1)
    assert weights.sum() < 4
    with pytest.raises(ValueError, match="diverged"):
        for _ in range(100):
            soap.minimise(weights.sum() * torch.nan, 0.1)


def test_bfloat16_gives_nearly_the_same_gradients_and_is_never_used_to_act(monkeypatch):
    network, x = random_network(0)

    def gradient():
        return torch.cat([part.flatten() for part in torch.autograd.grad(network(x).sum(), network.layers)])

    exact, acted = gradient(), network(x).detach()
    monkeypatch.setattr("any2track_algos.common.tensors._HAS_BFLOAT16", True)
    monkeypatch.setattr("any2track_algos.common.tensors._WORTH_CONVERTING", 0)
    assert 0 < (gradient() - exact).norm() < 0.03 * exact.norm()
    with torch.no_grad():
        assert network(x).equal(acted)
