"""The tables that measure trainer with no peer."""
import re
from statistics import median

from benchmarks.processes import run
from benchmarks.results import Table, spread
from benchmarks.runs import train
from benchmarks.tools import Tools


def memory(tools: Tools, rounds: int) -> Table:
    outputs = [train(tools, "trainer", [], cluster=True)[0] for _ in range(rounds)]
    return [["Node of the reference job", "Peak MiB"],
            ["ps", spread([output.ps_peak_mib for output in outputs])],
            ["worker", spread([output.peak_mib for output in outputs])]]


def products(tools: Tools, rounds: int) -> Table:
    output = run([tools.program("cpu.test"), "-test.run=-", "-test.bench=^BenchmarkMatMul$/avx/wide/density=1",
                  "-test.benchtime=200ms", f"-test.count={rounds}"])
    line = r"/(\w+)/wide/density=1/([^-\s]+).*?(\S+) %peak\s+(\S+) GFLOP/s\s+(\S+)"
    found: dict[tuple[str, str], list[list[float]]] = {}
    for kernels, shape, *values in re.findall(line, output.text):
        found.setdefault((shape, kernels), []).append([float(value) for value in values])
    table = [["Dense product on one core", "Kernels", "GFLOP/s", "Peak GFLOP/s", "% of peak"]]
    for (shape, kernels), measured in found.items():
        share, ours, peak = (list(values) for values in zip(*measured))
        table.append([shape, kernels, f"{median(ours):.0f}", f"{median(peak):.0f}", spread(share)])
    return table


def steps(tools: Tools, rounds: int) -> Table:
    """Say where a step's time goes, and how it grows."""
    jobs = {
        "reference": [],
        "10x width": ["--hidden=1000", "--steps=300"],
        "10x batch": ["--batch-size=1280", "--steps=300"],
        "10x data": ["--steps=5000", f"--data-dir={tools.data('mnist-600000')}"],
        "wide": ["--hidden=1024,1024", "--batch-size=256", "--steps=200"],
    }
    alone: dict[str, list[dict]] = {name: [] for name in jobs}
    clustered: dict[str, list[dict]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, flags in jobs.items():
            alone[name].append(train(tools, "trainer", flags, cluster=False)[1])
            clustered[name].append(train(tools, "trainer", flags, cluster=True)[1])

    parts = ["data", "compute", "network", "waiting"]
    table = [["Job", "One process, µs a step", "1 ps + 1 worker, µs", *(f"{part}, %" for part in parts)]]
    for name in jobs:
        times = [spread([1e6 / report["steps_per_second"] for report in way[name]]) for way in (alone, clustered)]
        splits = [report["step_seconds"] for report in clustered[name]]
        shares = [median(100 * split[part] / sum(split.values()) for split in splits) for part in parts]
        table.append([name, *times, *(f"{share:.0f}" for share in shares)])
    return table


TABLES = {"memory": memory, "products": products, "steps": steps}
