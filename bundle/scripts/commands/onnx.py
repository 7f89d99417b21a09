"""The work of `dermseg onnx`."""

import shlex
from argparse import Namespace

from ..errors import UsageError, require_extra


def run(call: Namespace) -> int:
    if call.output.suffix != ".onnx":
        raise UsageError(f"{call.output}: the name of the output must end in .onnx")
    if call.output.exists():
        raise UsageError(f"{call.output} exists already, so it was left as it is. Move it, or choose another name")
    require_extra("train", "Converting a model to ONNX", "torch", "monai", "onnx")
    from ..networks.onnx_export import export_onnx
    from ..networks.weights import ModelFile

    source = ModelFile(call.model)
    if source.spec.overlay:
        raise UsageError(f"{source.path} has parts of your own, so only its training run can export it, as model.onnx")
    call.output.parent.mkdir(parents=True, exist_ok=True)
    export_onnx(source.network(), source.spec, call.output)
    for term in source.spec.terms:
        print(f"Terms: {term}")
    option = "--click-model" if source.spec.network == "clicks" else "--model"
    print(
        f"To use it, with or without torch:\n  dermseg review PHOTOS -o MASKS {option} {shlex.quote(str(call.output))}"
    )
    return 0
