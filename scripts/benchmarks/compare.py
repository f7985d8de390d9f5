"""Compares trainer with its peers: it chooses each row's fastest peer, checks the pair, and times them in turn."""
import sys
from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean

from benchmarks import runs
from benchmarks.processes import Failure
from benchmarks.results import Contest, Results
from benchmarks.rows import Mode, Row
from benchmarks.tools import Tools

# One run can be unlucky. So a mode gets a second trial if it reaches this share of the fastest one's rate.
CLOSE = 0.75


def require_close(what: str, ours: float, theirs: float, tolerance: float) -> None:
    if not abs(ours - theirs) <= tolerance * abs(theirs):
        raise Failure(f"{what}: trainer's loss is {ours:.6f} and the peer's {theirs:.6f}, "
                      f"which differ by more than {tolerance:.2%}")


@dataclass
class Comparison:
    tools: Tools
    results: Results
    save: Callable[[], None]

    def run(self, rows: list[Row], rounds: int) -> None:
        """Do whatever the results still lack. Each round covers every row, so a noisy minute spoils no row."""
        for row in rows:
            contest = self.results.contests.setdefault(row.name, Contest(row.title, row.job.flops))
            contest.failure = ""
            self.attempt(row, self.prepare)
        for finished in range(rounds):
            for row in rows:
                contest = self.results.contests[row.name]
                if not contest.failure and len(contest.ratios()) <= finished:
                    self.attempt(row, self.time_round)

    def attempt(self, row: Row, work: Callable[[Row, Contest], None]) -> None:
        """A row that fails is left out from then on, and the others go on."""
        contest = self.results.contests[row.name]
        try:
            work(row, contest)
        except Failure as failure:
            contest.failure = str(failure)
            print(f"{row.name} FAILED: {failure}", file=sys.stderr)
        self.save()

    def prepare(self, row: Row, contest: Contest) -> None:
        contest.build = self.tools.checksum(row.job.program)
        contest.mode = self.fastest_mode(row, contest).name
        if not contest.current(contest.checks):
            self.check(row, contest)

    def fastest_mode(self, row: Row, contest: Contest) -> Mode:
        if len(row.modes) == 1:
            return row.modes[0]

        def rate(mode: Mode) -> float:
            return mean(contest.trials[mode.name])

        for mode in row.modes:
            self.try_mode(row, contest, mode, times=1)
        # Only the first trials decide which are close, so that a resumed run makes the same choice.
        best_first = max(contest.trials[mode.name][0] for mode in row.modes)
        close = [mode for mode in row.modes if contest.trials[mode.name][0] >= CLOSE * best_first]
        if len(close) > 1:
            for mode in close:
                self.try_mode(row, contest, mode, times=2)
        return max(close, key=rate)

    def try_mode(self, row: Row, contest: Contest, mode: Mode, times: int) -> None:
        while len(contest.trials.get(mode.name, [])) < times:
            rate = runs.theirs(self.tools, row, mode)["steps_per_second"]
            contest.trials.setdefault(mode.name, []).append(rate)
            print(f"{row.name}: {mode.name} makes {rate:.1f} steps/s", file=sys.stderr)
            self.save()

    def check(self, row: Row, contest: Contest) -> None:
        """From the same weights and on the same batches, the same arithmetic must give the same loss."""
        ours = runs.ours(self.tools, row, check=True)["loss"]
        theirs = runs.theirs(self.tools, row, chosen_mode(row, contest), check=True)["loss"]
        require_close(f"{contest.mode} does other arithmetic", ours, theirs, row.job.check_tolerance)
        contest.checks.append({"build": contest.build, "mode": contest.mode, "ours": ours, "theirs": theirs})
        print(f"{row.name}: in the check, the losses are {ours:.6f} and {theirs:.6f}", file=sys.stderr)

    def time_round(self, row: Row, contest: Contest) -> None:
        mode = chosen_mode(row, contest)
        # The sides take turns to go first.
        if len(contest.ratios()) % 2 == 0:
            ours = runs.ours(self.tools, row)
            theirs = runs.theirs(self.tools, row, mode)
        else:
            theirs = runs.theirs(self.tools, row, mode)
            ours = runs.ours(self.tools, row)
        require_close(f"{mode.name} ends elsewhere", ours["loss"], theirs["loss"], row.job.loss_tolerance)
        contest.rounds.append({"build": contest.build, "mode": mode.name, "ours": ours, "theirs": theirs,
                               "peak_gflops": runs.peak_gflops(self.tools, row)})
        ratios = contest.ratios()
        print(f"{row.name}: in round {len(ratios)}, trainer is {ratios[-1]:.2f} times as fast", file=sys.stderr)


def chosen_mode(row: Row, contest: Contest) -> Mode:
    return next(mode for mode in row.modes if mode.name == contest.mode)
