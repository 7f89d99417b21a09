import numpy as np
import pytest
import torch
from monai.losses import DiceCELoss

from dermseg import DermsegError
from dermseg.datasets.practice import draw
from dermseg.inference.segmenter import OnnxBackend
from dermseg.networks import NETWORKS, build_network
from dermseg.networks.export import export_onnx
from dermseg.networks.msr_unet import with_hue
from dermseg.networks.scaling import Predictor, scale
from dermseg.storage.spec import ModelSpec

SIZE = (32, 64)
PIXELS, MASKS = (torch.tensor(np.stack(part)) for part in zip(*(draw(seed, SIZE) for seed in range(2)), strict=True))
PHOTOS = PIXELS.permute(0, 3, 1, 2) / 255
PARAMETERS = {
    "dsnet": 10_149_129,
    "lite": pytest.approx(3.1e6, rel=0.05),
    "teacher": pytest.approx(22e6, rel=0.02),
    "msr-unet": pytest.approx(16e6, rel=0.02),
    "unet": pytest.approx(38e6, rel=0.02),
    "fcn8s": pytest.approx(138e6, rel=0.03),
}

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


@pytest.fixture(scope="module", params=NETWORKS)
def built(request):
    torch.manual_seed(0)
    spec = ModelSpec(request.param, SIZE, "unit")
    return spec, build_network(spec)


def test_shape_and_parameters(built):
    spec, network = built
    assert sum(parameter.numel() for parameter in network.parameters()) == PARAMETERS[spec.network]
    assert network.eval()(torch.zeros(1, 3, 64, 96)).shape == (1, 1, 64, 96)
    with pytest.raises(ValueError, match=r"multiples of \d+, not 50 x 64"):
        network(torch.zeros(1, 3, 50, 64))


def test_it_learns(built):
    network, losses = built[1].train(), []
    optimizer = torch.optim.Adam(network.parameters(), 2e-4 if built[0].network == "fcn8s" else 1e-3, fused=True)
    for _ in range(15):
        loss = DiceCELoss(sigmoid=True, jaccard=True)(network(PHOTOS), MASKS[:, None].float())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    assert min(losses) < 0.85 * losses[0]


def test_torchscript_and_onnx_give_the_same_output(built, tmp_path):
    spec, network = built
    network.half().float().eval()
    assert torch.allclose(torch.jit.script(network)(PHOTOS), network(PHOTOS), atol=1e-4)
    export_onnx(network, spec, tmp_path / "model.onnx")
    exported = OnnxBackend(tmp_path / "model.onnx")
    assert exported.spec == spec
    assert np.allclose(exported(PIXELS[0].numpy()), Predictor(network, "unit")(PIXELS)[0].detach(), atol=2e-3)


def test_a_size_that_dsnet_cannot_take():
    with pytest.raises(DermsegError, match="dsnet: height and width must be multiples of 32, not 200 x 256"):
        build_network(ModelSpec("dsnet", (200, 256)))


def test_hue():
    colours = torch.tensor([[1.0, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [0.4, 0.4, 0.4]])[..., None, None]
    assert with_hue(colours)[:, 3].flatten() == pytest.approx([0, 1 / 6, 1 / 3, 2 / 3, 0], abs=1e-3)


def test_only_the_papers_scaling_depends_on_the_photo():
    assert torch.allclose(scale(PHOTOS / 4 + 0.3, "per-photo"), scale(PHOTOS, "per-photo"), atol=1e-5)
    assert scale(torch.ones(3, 1, 1), "imagenet").flatten() == pytest.approx([2.249, 2.429, 2.64], abs=1e-3)
