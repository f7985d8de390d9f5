"""Check a folder that the engine's export test wrote, against onnxruntime and PyTorch.

Each NAME.json holds inputs and our outputs for them, beside NAME.onnx.
The models that PyTorch has too come with NAME.safetensors.
"""
import json
import sys
from pathlib import Path

import golden_layers
import golden_two_inputs
import numpy as np
import onnxruntime
import torch
import torch_gpt
import torch_resnet
import torch_small
from safetensors.torch import load_file

TOLERANCE = 1e-4


def with_pytorch(name: str, weights: golden_layers.Tensors, inputs: golden_layers.Tensors) -> torch.Tensor:
    if name == "two_inputs":
        two_inputs = golden_two_inputs.Model()
        two_inputs.load_state_dict(weights)
        return two_inputs.eval()(inputs["ids"], inputs["numbers"]).detach()
    if name == "table":
        rows = torch.nn.Embedding.from_pretrained(weights["layers.0.weight"])(inputs["ids"])
        return torch.nn.functional.linear(rows.flatten(1).tanh(), weights["layers.1.weight"], weights["layers.1.bias"])
    if name == "gpt":
        gpt = torch_gpt.Model(len(weights["symbols"]))
        gpt.load_state_dict(weights)
        return gpt.logits(inputs["characters"]).detach()
    x = inputs["input"]
    if name == "resnet20":
        resnet = torch_resnet.make_model()
        resnet.load_state_dict(weights)
        return resnet.eval()(x).detach()
    if name in golden_layers.CASES:
        return golden_layers.CASES[name][0](weights, x)
    model = torch_small.make_lenet5() if name == "lenet5" else torch_small.make_mlp([784, 100, 10])
    holder = torch.nn.ModuleDict({"layers": torch.nn.ModuleList(m for m in model if hasattr(m, "weight"))})
    holder.load_state_dict(weights)
    return model(x.flatten(1)).detach()


def read_input(given: dict[str, list]) -> np.ndarray:
    if "Ints" in given:
        return np.array(given["Ints"], np.int32).reshape(given["Shape"])
    return np.array(given["Floats"], np.float32).reshape(given["Shape"])


def main() -> None:
    worst: dict[str, float] = {}
    for path in sorted(Path(sys.argv[1]).glob("*.json")):
        case = json.loads(path.read_text())
        inputs = {name: read_input(given) for name, given in case["Inputs"].items()}
        ours = np.array(case["Outputs"], np.float32).reshape(max(case["Batches"]), -1)
        session = onnxruntime.InferenceSession(path.with_suffix(".onnx"))
        results = []
        for count in case["Batches"]:
            first = {name: values[:count] for name, values in inputs.items()}
            results.append(("onnxruntime", session.run(["output"], first)[0]))
        if not path.stem.startswith(("graph", "op-")):
            weights = load_file(path.with_suffix(".safetensors"))
            tensors = {name: torch.from_numpy(values) for name, values in inputs.items()}
            results.append(("PyTorch", with_pytorch(path.stem, weights, tensors).numpy()))
        for peer, theirs in results:
            error = float(np.abs(theirs.reshape(len(theirs), -1) - ours[:len(theirs)]).max())
            if not error <= TOLERANCE:
                raise SystemExit(f"{path.stem}: {peer} differs by {error}")
            worst[peer] = max(error, worst.get(peer, 0))
    print(json.dumps(worst))


if __name__ == "__main__":
    main()
