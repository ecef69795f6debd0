import copy

import pytest

pytestmark = pytest.mark.train


@pytest.fixture(params=["in eight bits where it can", "in floats"])
def torch(request, monkeypatch):
    import torch

    if request.param == "in floats":
        monkeypatch.setattr(torch.cpu, "_is_avx2_supported", lambda: False)
    torch.manual_seed(0)
    return torch


def corrected(torch, ranks):
    """Layers with stand-ins, the same layers without, and inputs with one outsize channel."""
    from deadpan.models.training.sarcasm.low_rank import Corrections

    nn = torch.nn
    network = nn.Sequential(*[nn.Sequential(nn.Linear(64, 64), nn.GELU()) for _ in ranks])
    plain = copy.deepcopy(network.requires_grad_(False))
    inputs = torch.randn(8, 12, 64)
    inputs[..., 3] = 10 * inputs[..., 3] + 200
    return network, plain, inputs, Corrections(network, ranks, lambda: network(inputs))


def error(found, exact):
    return ((found - exact).norm() / (exact - exact.mean((0, 1))).norm()).item()


def test_untrained_stand_ins_give_the_layers_own_outputs_and_gradients(torch):
    network, plain, inputs, _ = corrected(torch, [0, 4])
    outputs = [each(inputs.requires_grad_()) for each in (network, plain)]
    wanted = torch.randn(inputs.shape)
    gradients = [torch.autograd.grad(each, inputs, wanted)[0] for each in outputs]
    assert error(*outputs) < 0.05
    assert error(*gradients) < 0.05


def test_merging_keeps_what_was_learned_and_leaves_frozen_layers_alone(torch):
    network, plain, inputs, corrections = corrected(torch, [0, 4])
    trained = [each for each in network.parameters() if each.requires_grad]
    optimiser = torch.optim.Adam(trained, 0.01)
    for _ in range(30):
        (network(inputs) - inputs[..., :1]).square().mean().backward()
        optimiser.step()
        optimiser.zero_grad()
    learned = network(inputs)
    corrections.merge()
    assert error(plain(inputs), learned) > 0.5
    assert error(network(inputs), learned) < 0.05
    assert network.state_dict().keys() == plain.state_dict().keys()
    assert torch.equal(network[0][0].weight, plain[0][0].weight)
