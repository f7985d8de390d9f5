"""Check a folder that the engine's export test wrote, against onnxruntime and PyTorch.

Each NAME.json holds inputs and our outputs for them, beside NAME.onnx and NAME.safetensors.
"""
import json
import sys
from pathlib import Path

import golden_layers
import numpy as np
import onnxruntime
import torch
import torch_peer
from safetensors.torch import load_file

TOLERANCE = 1e-4


def with_pytorch(name: str, weights: golden_layers.Tensors, x: torch.Tensor) -> torch.Tensor:
    if name in golden_layers.CASES:
        return golden_layers.CASES[name][0](weights, x)
    model = torch_peer.make_lenet5() if name == "lenet5" else torch_peer.make_model([784, 100, 10])
    holder = torch.nn.ModuleDict({"layers": torch.nn.ModuleList(m for m in model if hasattr(m, "weight"))})
    holder.load_state_dict(weights)
    return model(x.flatten(1)).detach()


def main() -> None:
    worst: dict[str, float] = {}
    for path in sorted(Path(sys.argv[1]).glob("*.json")):
        case = json.loads(path.read_text())
        x = np.array(case["Inputs"], np.float32).reshape(case["Shape"])
        ours = np.array(case["Outputs"], np.float32).reshape(len(x), -1)
        session = onnxruntime.InferenceSession(path.with_suffix(".onnx"))
        results = [("onnxruntime", session.run(["output"], {"input": x[:n]})[0]) for n in case["Batches"]]
        if not path.stem.startswith("graph"):
            weights = load_file(path.with_suffix(".safetensors"))
            results.append(("PyTorch", with_pytorch(path.stem, weights, torch.from_numpy(x)).numpy()))
        for peer, theirs in results:
            error = float(np.abs(theirs - ours[:len(theirs)]).max())
            if not error <= TOLERANCE:
                raise SystemExit(f"{path.stem}: {peer} differs by {error}")
            worst[peer] = max(error, worst.get(peer, 0))
    print(json.dumps(worst))


if __name__ == "__main__":
    main()
