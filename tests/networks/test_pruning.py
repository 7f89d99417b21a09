import torch
from helpers import ROOT, jaccard, off_centre, python

from dermseg import Segmenter
from dermseg.networks.lite import Lite
from dermseg.networks.pruning import wide_layers, without_unread_channels
from dermseg.networks.weights import ModelFile, save_model


@torch.no_grad()
def test_only_channels_that_nothing_reads_are_left_out():
    network, photos = ModelFile("lite").network(), torch.randn(2, 3, 64, 96)
    for layer in wide_layers(network):
        layer.reader.weight.add_(1e-3)[:, :5] = 0
        for reader in layer.readers[1:]:
            reader.weight.add_(1e-3)[:, :3] = 0
    narrow = without_unread_channels(network)
    for layer, full, before in zip(*map(wide_layers, (narrow, network, Lite())), strict=True):
        assert full.reader.weight.shape == before.reader.weight.shape
        assert layer.reader.weight.shape[1] == full.reader.in_channels - (3 if full.mean_reader else 5)
    assert torch.allclose(narrow(photos), network(photos), atol=1e-3, rtol=1e-3)


def test_pruning_gives_a_smaller_network_with_the_same_masks(practice, tmp_path):
    model = ModelFile("lite")
    network = model.network()
    for layer in wide_layers(network):  # Every channel is read again, if faintly.
        layer.reader.weight.data += 1e-5
    save_model(tmp_path / "model.pt", model.spec, network.state_dict())
    python(ROOT / "tools/prune.py", tmp_path, practice, practice, tmp_path / "pruned", "--steps", 12)
    assert (tmp_path / "pruned/model.onnx").stat().st_size < (tmp_path / "model.pt").stat().st_size / 2
    photo = off_centre()[0]
    before, on_torch, exported = (
        Segmenter(tmp_path / name)(photo).mask for name in ("model.pt", "pruned/model.pt", "pruned/model.onnx")
    )
    assert jaccard(on_torch, exported) > 0.999 and jaccard(before, exported) > 0.95
