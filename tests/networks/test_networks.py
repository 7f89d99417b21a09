import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai import transforms
from monai.losses import DiceCELoss

from dermseg.datasets.practice_set import draw
from dermseg.inference.backends import OnnxBackend
from dermseg.networks import STOCK, build_network, named_network
from dermseg.networks.half_precision import with_digest
from dermseg.networks.intensity import as_step, in_monai, in_torch, scaling_steps
from dermseg.networks.msr_unet import with_hue
from dermseg.networks.onnx_export import export_onnx
from dermseg.networks.predictor import Predictor
from dermseg.storage.model_spec import ModelSpec

SIZE = (32, 64)
PIXELS, MASKS = (torch.tensor(np.stack(part)) for part in zip(*(draw(seed, SIZE) for seed in range(2)), strict=True))
PHOTOS = PIXELS.permute(0, 3, 1, 2) / 255
PARAMETERS = {
    "dsnet": 10_149_129,
    "lite": pytest.approx(3.1e6, rel=0.05),
    "teacher": pytest.approx(22e6, rel=0.02),
    "teacher-base": pytest.approx(86e6, rel=0.02),
    "msr-unet": pytest.approx(16e6, rel=0.02),
    "unet": pytest.approx(38e6, rel=0.02),
    "fcn8s": pytest.approx(138e6, rel=0.03),
}
PLAIN = {"spatial_dims": 2, "in_channels": 3, "out_channels": 1}
STOCK_ARGUMENTS = {
    "AttentionUnet": {"channels": [4, 8], "strides": [2]},
    "BasicUNet": {"features": [4] * 6},
    "DynUNet": {"kernel_size": [3] * 3, "strides": [1, 2, 2], "upsample_kernel_size": [2, 2], "filters": [4] * 3},
    "SegResNet": {"blocks_down": [1, 1], "blocks_up": [1]},
    "SegResNetDS": {"init_filters": 4, "blocks_down": [1, 1]},
    "UNet": {"channels": [4, 8], "strides": [2]},
}

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


@pytest.fixture(scope="module", params=PARAMETERS)
def built(request):
    torch.manual_seed(0)
    spec = ModelSpec(request.param, SIZE, "unit", arguments={"rows": 3} if request.param == "teacher-base" else {})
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
    while not losses or losses[-1] > 0.85 * losses[0]:
        assert len(losses) < 15, losses
        loss = DiceCELoss(sigmoid=True, jaccard=True)(network(PHOTOS), MASKS[:, None].float())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())


def assert_exports(spec, network, path):
    export_onnx(network.half().float().eval(), spec, path)
    exported = OnnxBackend(path)
    assert exported.spec == with_digest(spec, network.state_dict())
    assert np.allclose(exported(PIXELS[0].numpy()), Predictor(network, spec)(PIXELS)[0].detach(), atol=2e-3)


def test_onnx_and_torchscript_give_the_same_output(built, tmp_path):
    spec, network = built
    assert_exports(spec, network, tmp_path / "model.onnx")
    if spec.network != "teacher-base":  # timm's forward_intermediates cannot be scripted.
        assert torch.allclose(torch.jit.script(network)(PHOTOS), network(PHOTOS), atol=1e-4)


@pytest.mark.parametrize("name", STOCK)
def test_every_allowed_monai_network_exports(name, tmp_path):
    spec = ModelSpec(f"monai.{name}", SIZE, arguments=PLAIN | STOCK_ARGUMENTS[name])
    assert_exports(spec, build_network(spec), tmp_path / "model.onnx")


def test_the_digest_tells_weights_and_settings_apart_but_not_precisions():
    spec = ModelSpec("monai.UNet", SIZE, arguments=PLAIN | STOCK_ARGUMENTS["UNet"])
    first, second = (named_network(spec.network, spec.arguments) for _ in range(2))
    digest = with_digest(spec, first.state_dict()).digest
    assert (
        with_digest(spec, first.half().state_dict()).digest == digest != with_digest(spec, second.state_dict()).digest
    )
    assert (
        with_digest(ModelSpec(spec.network, SIZE, "unit", arguments=spec.arguments), first.state_dict()).digest
        != digest
    )


@pytest.mark.parametrize("name", ["dsnet", "lite", "teacher", "fcn8s"])
def test_every_weight_of_the_encoder_comes_from_the_public_model(name, monkeypatch):
    def offline(name, pretrained=False, **options):
        with torch.device("meta"):  # Drawing VGG's 134M weights would take seconds.
            model = create(name, **options)
        for weight in model.to_empty(device="cpu").parameters():
            torch.nn.init.constant_(weight, float(pretrained))
        return model

    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", offline)
    network = named_network(name, {})
    network.load_pretrained()
    assert all((weight == 1).all() for weight in network.encoder.parameters())


def test_hue():
    colours = torch.tensor([[1.0, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [0.4, 0.4, 0.4]])[..., None, None]
    assert with_hue(colours)[:, 3].flatten() == pytest.approx([0, 1 / 6, 1 / 3, 2 / 3, 0], abs=1e-3)


def test_only_the_papers_scaling_depends_on_the_photo():
    per_photo, imagenet = (in_torch(scaling_steps(name)) for name in ("per-photo", "imagenet"))
    assert torch.allclose(per_photo(64 * PHOTOS + 70), per_photo(255 * PHOTOS), atol=1e-5)
    assert imagenet(torch.full((1, 3, 1, 1), 255.0)).flatten() == pytest.approx([2.249, 2.429, 2.64], abs=1e-3)


@pytest.mark.parametrize(
    "transform",
    [
        transforms.ScaleIntensityRanged("image", 20, 200, -1, 1, clip=True),
        transforms.ScaleIntensityRanged("image", 0, 100),
        transforms.ScaleIntensityd("image"),
        transforms.ScaleIntensityd("image", -1, 2, channel_wise=True),
        transforms.ScaleIntensityd("image", None, None, factor=-0.5),
        transforms.NormalizeIntensityd("image"),
        transforms.NormalizeIntensityd("image", nonzero=True, channel_wise=True),
        transforms.NormalizeIntensityd("image", subtrahend=100.0),
        transforms.NormalizeIntensityd("image", np.array([1.0, 2, 3]), [4, 5, 6], nonzero=True, channel_wise=True),
        transforms.GaussianSmoothd("image", [1, 2]),
    ],
)
@given(st.integers(0, 9999), st.sampled_from([1, 3, 256]))
def test_each_twin_gives_what_monais_transform_gives(transform, seed, levels):
    torch.manual_seed(seed)
    pictures = torch.randint(levels, (2, 3, 6, 8)).float()
    steps = [as_step(transform)]
    for picture, from_twin in zip(pictures, in_torch(steps)(pictures), strict=True):
        for monais in (transform, in_monai(steps, "image")):
            assert torch.allclose(monais({"image": picture.clone()})["image"], from_twin, atol=1e-3)
