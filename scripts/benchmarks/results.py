"""The file of results, which is written after every run, and the tables that are made from it."""
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

Table = list[list[str]]  # The first row has the headings.


@dataclass
class Contest:
    """One row's results. Each check and each round names the build of ours and the peer's mode that it ran."""

    title: str
    flops: float
    build: str = ""
    mode: str = ""
    trials: dict[str, list[float]] = field(default_factory=dict)  # These rates chose the mode.
    checks: list[dict[str, Any]] = field(default_factory=list)
    rounds: list[dict[str, Any]] = field(default_factory=list)
    failure: str = ""

    def current(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Leave out the records of other builds and of other modes."""
        return [r for r in records if r["build"] == self.build and r["mode"] == self.mode]

    def figures(self, side: str, key: str) -> list[float]:
        return [r[side][key] for r in self.current(self.rounds)]

    def ratios(self) -> list[float]:
        return [r["ours"]["steps_per_second"] / r["theirs"]["steps_per_second"] for r in self.current(self.rounds)]


@dataclass
class Results:
    processor: str
    cores: int
    contests: dict[str, Contest] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)  # These have no peer.

    @staticmethod
    def read(path: Path) -> "Results":
        fields = json.loads(path.read_text())
        fields["contests"] = {name: Contest(**contest) for name, contest in fields["contests"].items()}
        return Results(**fields)

    def write(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self), indent=1))
        partial.replace(path)

    def timed(self) -> list[Contest]:
        return [c for c in self.contests.values() if c.ratios() and not c.failure]


def spread(values: list[float]) -> str:
    digits = 0 if median(values) >= 100 else 1 if median(values) >= 10 else 2
    return f"{median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def speed_table(contests: list[Contest]) -> Table:
    table = [["Job", "trainer, steps/s", "Fastest peer", "Its steps/s", "Times as fast"]]
    for c in contests:
        table.append([c.title, spread(c.figures("ours", "steps_per_second")), c.mode,
                      spread(c.figures("theirs", "steps_per_second")), spread(c.ratios())])
    return table


def cost_table(contests: list[Contest]) -> Table:
    table = [["Job", "trainer, peak MiB", "Peer, peak MiB", "Peak GFLOP/s", "trainer, % of peak", "Peer, % of peak"]]
    for c in contests:
        peak = median(r["peak_gflops"] for r in c.current(c.rounds))
        memory = [median(c.figures(side, "peak_mib")) for side in ("ours", "theirs")]
        gflops = [median(c.figures(side, "steps_per_second")) * c.flops / 1e9 for side in ("ours", "theirs")]
        figures = [*memory, peak, *(100 * rate / peak for rate in gflops)]
        table.append([c.title, *(f"{figure:.0f}" for figure in figures)])
    return table


def loss_table(contests: list[Contest]) -> Table:
    table = [["Job", "trainer, loss in the check", "Peer", "trainer, loss when timed", "Peer"]]
    for c in contests:
        check = c.current(c.checks)[-1]
        checked = [f"{check[side]:.5f}" for side in ("ours", "theirs")]
        timed = [f"{median(c.figures(side, 'loss')):.3f}" for side in ("ours", "theirs")]
        table.append([c.title, *checked, *timed])
    return table


def mode_table(contests: list[Contest]) -> Table:
    table = [["Job", "Peer and mode", "Steps/s in the trials"]]
    for c in contests:
        for mode, rates in c.trials.items():
            table.append([c.title, mode, ", ".join(f"{rate:.1f}" for rate in rates)])
    return table


def markdown(table: Table) -> str:
    headings, *rows = (f"| {' | '.join(cells)} |" for cells in table)
    return "\n".join([headings, "|---" * len(table[0]) + "|", *rows])


def report(results: Results) -> str:
    contests = results.timed()
    rounds = [r for c in contests for r in c.current(c.rounds)]
    versions = {f"{r['mode'].split(',')[0]} {r['theirs']['version']}" for r in rounds}
    counts = {len(c.ratios()) for c in contests}
    parts = [f"Measured on {results.cores} cores of {results.processor}."]
    if contests:
        parts.append(f"Rounds: {' or '.join(map(str, sorted(counts)))}. Peers: {', '.join(sorted(versions))}.")
    tables = [make(contests) for make in (speed_table, cost_table, loss_table, mode_table)]
    parts += [markdown(table) for table in [*tables, *results.tables.values()] if len(table) > 1]
    parts += [f"FAILED: {c.title}: {c.failure}" for c in results.contests.values() if c.failure]
    return "\n\n".join(parts)
