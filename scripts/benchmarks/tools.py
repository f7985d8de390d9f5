"""Builds the programs, installs the peers and prepares the data, each when it is first needed."""
import hashlib
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.processes import ROOT, run

ENVIRONMENTS = {
    "jax": ["python=3.12", "jax", "jaxlib=*=cpu*"],
    "tf": ["tensorflow-cpu=2.19.1"],
    "torch": ["pytorch-cpu", "numpy", "safetensors"],
    "plot": ["matplotlib-base"],
}

# A build without its commit's name stays the same file until its code changes.
BUILDS = {
    "trainer": "go build -buildvcs=false -o {output} ./cmd/trainer",
    "gpt": "go build -buildvcs=false -o {output} ./examples/gpt",
    "cpu.test": "go test -c -o {output} ./kernels/cpu",
    "simd.test": "go test -c -o {output} ./internal/device/simd",
    "hide_avx512.so": "gcc -O2 -Wall -Werror -shared -fPIC -o {output} scripts/benchmarks/hide_avx512.c",
}


def cpuinfo(key: str) -> str:
    found = re.search(rf"^{key}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


def processor_has(flag: str) -> bool:
    return flag in cpuinfo("flags").split()


def processor() -> str:
    """A virtual machine's name for its processor may say little, so this adds its numbers and its vector units."""
    units = ", ".join(flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if processor_has(flag))
    return f"{cpuinfo('model name')} (family {cpuinfo('cpu family')}, model {cpuinfo('model')}; {units})"


@dataclass
class Tools:
    work: Path
    downloads: Path
    envs: Path
    pythons: dict[str, Path]  # The user has given these.
    built: set[str] = field(default_factory=set)

    def python(self, name: str) -> Path:
        if name in self.pythons:
            return self.pythons[name]
        python = self.envs / name / "bin/python"
        if not python.exists():
            print(f"installing {name} in {self.envs}", file=sys.stderr)
            run(["micromamba", "create", "-y", "-p", self.envs / name, "-c", "conda-forge", *ENVIRONMENTS[name]])
        return python

    def program(self, name: str) -> Path:
        output = self.work / "bin" / name
        if name not in self.built:
            output.parent.mkdir(exist_ok=True)
            run([word.format(output=output) for word in BUILDS[name].split()])
            self.built.add(name)
        return output

    def checksum(self, name: str) -> str:
        with self.program(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:12]

    def data(self, name: str) -> Path:
        """Return one of prepare.py's folders."""
        folder = self.work / "data" / name
        if not folder.exists():
            run([self.python("torch"), "-B", "-m", "benchmarks.prepare", name, self.downloads, folder],
                {"PYTHONPATH": f"{ROOT / 'scripts'}:{ROOT / 'scripts/peers'}"})
        return folder
