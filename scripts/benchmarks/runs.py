"""One run of a row's job, by trainer or by a peer.

Both sides are timed from the end of the warm-up's last step to the end of the last step. So neither's
rate includes starting, reading the data, compiling, the first steps or scoring.
"""
import json
import re
from typing import Any

from benchmarks.processes import ROOT, Command, Failure, Output, free_addresses, run, run_cluster
from benchmarks.rows import Mode, Row
from benchmarks.tools import Tools, processor_has

# It has steps_per_second, loss and peak_mib. Ours also has its device, and the peer's its version.
Run = dict[str, Any]

WITHOUT_AVX512 = {"GODEBUG": "cpu.avx512f=off"}


def train(tools: Tools, program: str, flags: Command, cluster: bool,
          environment: dict[str, str] | None = None) -> tuple[Output, dict[str, Any]]:
    """Run one of our programs on the CPU, and return its output and its report."""
    report = tools.work / "report.json"
    node: Command = [tools.program(program), "--cuda=-1"]
    job: Command = [*flags, "--report", report]
    if cluster:
        node = [*node, "--ps-hosts", *free_addresses(1), "--timeout=30"]
        output = run_cluster([*node, "--job=ps"], [*node, "--job=worker", *job], environment)
    else:
        output = run([*node, *job], environment)
    return output, json.loads(report.read_text())


def job_flags(tools: Tools, row: Row, flags: str, weights_file: str, check: bool) -> list[str]:
    """Return the flags with their data, and with those that both sides spell in the same way."""
    job = row.job
    data = tools.data(job.check_data if check else job.data)
    words = [word.format(data=data) for word in flags.split()]
    words += ["--steps", str(job.check_steps if check else job.steps)]
    if check or job.timed_from_start:
        words += ["--init", str(tools.data(f"start-{job.start}") / weights_file)]
    return words


def rate_after(warmup: int, output: Output) -> float:
    """trainer prints a step's line as soon as the step is done."""
    ended = {}
    for moment, line in output.lines:
        progress = re.match(r"step: (\d+),", line)
        if progress:
            ended[int(progress[1])] = moment
    last = max(ended)
    return (last - warmup) / (ended[last] - ended[warmup])


def ours(tools: Tools, row: Row, check: bool = False) -> Run:
    job = row.job
    warmup = 1 if check else job.warmup
    flags = job_flags(tools, row, job.flags, "weights.safetensors", check) + ["--log-every", str(job.warmup)]
    if check:
        flags += job.check_flags.split()
    if row.bf16:
        flags += ["--precision", "bf16"]
    output, report = train(tools, job.program, flags, row.cluster, WITHOUT_AVX512 if row.avx2 else {})
    if row.avx2 and not report["device"].startswith("cpu (avx2"):
        raise Failure(f"trainer was to be held to AVX2, but used {report['device']}")
    return {"steps_per_second": rate_after(warmup, output), "loss": report[job.loss],
            "peak_mib": output.peak_mib + output.ps_peak_mib, "device": report["device"]}


def peer_environment(tools: Tools, row: Row) -> dict[str, str]:
    environment = {
        "JAX_PLATFORMS": "cpu",
        "JAX_COMPILATION_CACHE_DIR": str(tools.work / ("jax-avx2" if row.avx2 else "jax")),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "CUDA_VISIBLE_DEVICES": "-1",
    }
    if row.avx2:
        environment["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX2"
        environment["LD_PRELOAD"] = str(tools.program("hide_avx512.so"))
    return environment


def theirs(tools: Tools, row: Row, mode: Mode, check: bool = False) -> Run:
    job = row.job
    flags = job_flags(tools, row, f"{job.peer_flags} {mode.flags}", "weights.npz", check)
    flags += ["--warmup", str(1 if check else job.warmup)]
    if check:
        flags += job.peer_check_flags.split()
    command: Command = [tools.python(mode.python), "-B", ROOT / "scripts/peers" / mode.script, *flags]
    environment = peer_environment(tools, row)
    if mode.python == "tf":
        ps, worker = free_addresses(2)
        command = [*command, "--ps-host", ps, "--worker-host", worker]
        output = run_cluster([*command, "--role=ps"], [*command, "--role=worker"], environment)
    else:
        output = run(command, environment)
    result = json.loads(next(line for _, line in output.lines if line.startswith('{"steps_per_s"')))
    return {"steps_per_second": result["steps_per_s"], "loss": result[job.loss],
            "peak_mib": output.peak_mib + output.ps_peak_mib, "version": result["version"]}


def peak_gflops(tools: Tools, row: Row) -> float:
    """Return the rate of bare float32 multiply-adds on all the cores, with the widest vectors that the row may use."""
    kernels = "avx512" if processor_has("avx512f") and not row.avx2 else "avx2"
    output = run([tools.program("simd.test"), "-test.run=-", f"-test.bench=Peak/^{kernels}$", "-test.benchtime=100ms"])
    found = re.search(r"(\S+) GFLOP/s", output.text)
    if not found:
        raise Failure(f"the peak can be measured only on a processor with AVX2:\n{output.text}")
    return float(found[1])
