"""What the Model Zoo's CI does, in one process. Run inside an unpacked bundle; saves each export's mask beside it."""

import sys
from pathlib import Path

import onnxruntime
import torch
from monai import bundle
from PIL import Image

files = {"meta_file": "configs/metadata.json", "config_file": "configs/inference.yaml"}
bundle.verify_net_in_out("network_def", device="cpu", **files)
bundle.ckpt_export("network_def", "../model.ts", "models/model.pt", **files)
bundle.onnx_export("network_def", "../model.onnx", "models/model.pt", **files)
training = bundle.ConfigWorkflow("configs/train.yaml", workflow_type="train", dataset_dir=sys.argv[2])
inference = bundle.ConfigWorkflow("configs/inference.yaml", workflow_type="infer")
for workflow in (training, inference):
    workflow.initialize()
    assert workflow.check_properties() == []

session = onnxruntime.InferenceSession("../model.onnx")
networks = {
    "script": torch.jit.load("../model.ts"),
    "onnx": lambda photos: torch.tensor(session.run(None, {session.get_inputs()[0].name: photos.numpy()})[0]),
    "load": bundle.load("dermseg", bundle_dir="..", workflow_type="infer", device="cpu").eval(),
}
item = inference.parser.get_parsed_content("preprocessing")({"image": sys.argv[1]})
for name, network in networks.items():
    with torch.no_grad():
        logits = network(item["image"][None])[0]
    outlined = inference.parser.get_parsed_content("postprocessing")({**item, "pred": logits})
    Image.fromarray(outlined["pred"][0].bool().numpy()).save(Path("..", f"{name}.png"))
