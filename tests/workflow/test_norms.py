import torch
from ignite.engine import Engine

from dermseg.workflow.norms import RecomputeBatchNorm


def test_validation_sees_the_statistics_of_the_present_weights():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 1), torch.nn.BatchNorm2d(2))
    batches = [{"image": torch.randn(5, 3, 16, 16)} for _ in range(30)]
    for batch in batches:
        network(batch["image"])
    network[0].bias.data += 5  # One large step leaves the running mean behind.
    network.eval()
    weights = [parameter.clone() for parameter in network.parameters()]
    validator = Engine(lambda _, batch: network(batch["image"]))
    assert validator.run(batches).output.mean() > 3

    unread = {"image": torch.full((5, 3, 16, 16), torch.nan)}
    RecomputeBatchNorm(network, [*batches, unread], batches=30).attach(validator)
    output = validator.run(batches).output
    assert abs(output.mean()) < 0.1 and abs(output.std() - 1) < 0.1
    assert all(map(torch.equal, weights, network.parameters()))
    assert not network.training and network[1].momentum == 0.1
