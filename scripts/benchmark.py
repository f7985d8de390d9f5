"""Run trainer and its strongest peers in turn on the same work, and print the tables of docs/performance.md.

Everything is held to two cores. It needs Linux, Go and gcc. With micromamba, it installs from conda-forge
each Python that it needs and is not given. The one with PyTorch also prepares the data.

Each result is saved at once in WORK/results.json, and the same command goes on from there. After a change to
trainer it makes new rounds, and keeps its choice of each peer's mode. Delete the file to start afresh.
"""
import argparse
import os
import re
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.alone import TABLES
from benchmarks.compare import Comparison
from benchmarks.processes import ROOT, Failure, run
from benchmarks.results import Results, report
from benchmarks.rows import ROWS, Row
from benchmarks.tools import ENVIRONMENTS, Tools, processor, processor_has

DOWNLOADS = {"gpt": "tinyshakespeare.txt", "resnet20": "cifar10.npz"}
NAMES = [*(row.name for row in ROWS), *TABLES]


def absolute(path: str) -> Path:
    return Path(path).absolute()


def parse_args() -> argparse.Namespace:
    p = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    p.add_argument("--only", type=re.compile, default="", help=f"a regular expression, which chooses among {NAMES}")
    p.add_argument("--peers", type=re.compile, default="",
                   help="a regular expression, such as JAX, which chooses among the peers' modes")
    p.add_argument("--rounds", type=int, default=5, help="0 only chooses the peers' modes, and checks each pair")
    p.add_argument("--report", action="store_true", help="run nothing, and print the results so far")
    p.add_argument("--plot", type=absolute, help="draw the ratios in this SVG file")
    p.add_argument("--work", type=absolute, default=ROOT / "build/benchmark", help="for the results, data and programs")
    p.add_argument("--data", type=absolute, default=ROOT / "build/data",
                   help="the folder that scripts/networks/install-data.sh filled")
    p.add_argument("--envs", type=absolute, default=ROOT / "build/envs",
                   help="where the peers are, or will be installed")
    for name, packages in ENVIRONMENTS.items():
        p.add_argument(f"--{name}-python", type=absolute, metavar="PYTHON", help=f"one that has {' '.join(packages)}")
    a = p.parse_args()
    if not any(a.only.search(name) for name in NAMES):
        p.error(f"--only matches none of {NAMES}")
    if a.rounds < 0:
        p.error("--rounds cannot be negative")
    return a


def reason_to_leave_out(row: Row, downloads: Path) -> str:
    if not row.modes:
        return "--peers matches none of its peers"
    if row.name in DOWNLOADS and not (downloads / DOWNLOADS[row.name]).exists():
        return f"it needs `scripts/networks/install-data.sh {downloads}`"
    if row.avx2 and not processor_has("avx512f"):
        return "this processor has no AVX-512 in any row"
    if row.avx2 and not processor_has("cpuid_fault"):
        return "this processor cannot hide its AVX-512 from the peers"
    if row.bf16 and not processor_has("avx512_bf16"):
        return "this processor has no bf16 products"
    return ""


def chosen_rows(a: argparse.Namespace) -> list[Row]:
    rows = []
    for row in ROWS:
        if not a.only.search(row.name):
            continue
        row = replace(row, modes=[mode for mode in row.modes if a.peers.search(mode.name)])
        reason = reason_to_leave_out(row, a.data)
        if reason:
            print(f"leaving out {row.name}: {reason}", file=sys.stderr)
        else:
            rows.append(row)
    return rows


def measure(a: argparse.Namespace, tools: Tools, path: Path) -> None:
    cores = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, cores)
    a.work.mkdir(parents=True, exist_ok=True)
    results = Results.read(path) if path.exists() else Results(processor(), len(cores))
    if (results.processor, results.cores) != (processor(), len(cores)):
        raise Failure(f"{path} is from {results.cores} cores of {results.processor}: choose another --work")
    results.write(path)
    Comparison(tools, results, lambda: results.write(path)).run(chosen_rows(a), a.rounds)
    for name, make in TABLES.items():
        if a.only.search(name) and a.rounds > 0:
            results.tables[name] = make(tools, a.rounds)
            results.write(path)


def main() -> None:
    a = parse_args()
    given = {name: getattr(a, f"{name}_python") for name in ENVIRONMENTS}
    tools = Tools(a.work, a.data, a.envs, {name: python for name, python in given.items() if python})
    path = a.work / "results.json"
    if not a.report:
        measure(a, tools, path)
    results = Results.read(path)
    print(report(results))
    if a.plot and results.timed():
        run([tools.python("plot"), "-B", "-m", "benchmarks.plot", path, a.plot], {"PYTHONPATH": str(ROOT / "scripts")})
    if any(contest.failure for contest in results.contests.values()):
        sys.exit(1)


if __name__ == "__main__":
    try:
        main()
    except (Failure, FileNotFoundError) as error:
        sys.exit(str(error))
