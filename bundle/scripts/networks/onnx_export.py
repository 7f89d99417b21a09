"""Writes the ONNX file that the light install runs: pixels in, probabilities out, with the model's description."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import nn

from ..storage.model_spec import ModelSpec
from ..storage.safe_writes import write_bytes
from .click_network import HINTS, ClickLite, ClickPredictor
from .half_precision import with_digest
from .predictor import Predictor
from .pruning import without_unread_channels


def onnx_model(module: nn.Module, inputs: Mapping[str, torch.Tensor]) -> onnx.ModelProto:
    """Traces a module that gives `probabilities`, on one example of each named input."""
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The newer exporter takes ten times as long, and stores local source paths in the file.
        # Batch norms stay unfolded, so that the weights are exactly those of the .pt file.
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            stream,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["probabilities"],
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load_from_string(stream.getvalue())
    skip_empty_flips(model.graph)
    store_as_half(model.graph)
    return model


def predictor_graph(network: nn.Module, spec: ModelSpec, inferer: Any = None) -> onnx.ModelProto:
    inputs = {"pixels": torch.zeros(1, *spec.size, 3, dtype=torch.uint8)}
    if isinstance(network, ClickLite):
        return onnx_model(ClickPredictor(network, spec), inputs | {"hints": torch.zeros(1, HINTS, *spec.size)})
    return onnx_model(Predictor(without_unread_channels(network), spec, inferer), inputs)


def onnx_file(network: nn.Module, spec: ModelSpec, inferer: Any = None) -> bytes:
    model = predictor_graph(network, spec, inferer)
    onnx.helper.set_model_props(model, {"dermseg": with_digest(spec, network.state_dict()).to_json()})
    content: bytes = model.SerializeToString()
    return content


def export_onnx(network: nn.Module, spec: ModelSpec, path: Path) -> None:
    write_bytes(path, onnx_file(network, spec))


def skip_empty_flips(graph: onnx.GraphProto) -> None:
    """An inferer that averages flips may use `flip([])` for the plain view. torch exports that as an invalid Slice."""
    constants = {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    empty = {name for name, values in constants.items() if list(values.dims) == [0]}
    for node in graph.node:
        if node.op_type == "Slice" and node.input[1] in empty:
            node.op_type = "Identity"
            del node.input[1:]


def store_as_half(graph: onnx.GraphProto) -> None:
    """Halves the file. ONNX Runtime casts the weights back once, as it loads them."""
    for tensor in graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        with np.errstate(over="ignore"):
            half = values.astype(np.float16)
        if values.dtype == np.float32 and values.ndim > 1 and np.array_equal(half, values):
            tensor.CopyFrom(numpy_helper.from_array(half, f"{name}.half"))
            graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
