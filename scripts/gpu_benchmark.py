"""The benchmark.py of the GPU bundle. It runs the check's benchmark alone, against this Python's PyTorch."""
import argparse
import os
import subprocess
import sys
from pathlib import Path

from gpu_libraries import library_path

BUNDLE = Path(__file__).resolve().parent


def main() -> None:
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("--trainer", type=Path, default=BUNDLE / "trainer")
    p.add_argument("--rounds", type=int, default=5)
    p.add_argument("--rehearse", action="store_true", help="check the benchmark with a few steps on the CPU")
    a = p.parse_args()
    tool = BUNDLE / "gpu-tool"
    if subprocess.call([tool, "unpack", BUNDLE, BUNDLE]) != 0:
        sys.exit(1)
    os.environ["LD_LIBRARY_PATH"] = library_path()
    os.execv(tool, [str(tool), "benchmark", f"--trainer={a.trainer}", f"--gpt={BUNDLE / 'gpt'}",
                    f"--python={sys.executable}", f"--peer={BUNDLE / 'peers/torch_gpu.py'}",
                    f"--rounds={a.rounds}", f"--rehearse={a.rehearse}"])


if __name__ == "__main__":
    main()
