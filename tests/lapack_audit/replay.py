"""Makes the same LAPACK calls under flopspy and under callgrind."""

from typing import NamedTuple

from harness import LAPACK, PROGRAMS, ROOT
from lapack_audit import executed
from lapack_audit.calls import parameters, replay_line

LONGEST_RUN = 3600


class Outcome(NamedTuple):
    is_rejected: bool
    info: int
    counted: int


class Replayer:
    def __init__(self, shop, library=LAPACK, **variables):
        self.shop, self.variables = shop, variables
        self.program = shop.compile(
            PROGRAMS / "replay.c",
            f"-I{ROOT}/include",
            "-rdynamic",
            name=f"replay-{library[0].name}",
            link=library,
            prelude=False,
        )

    def replay(self, calls, run, *launcher):
        lines = "".join(replay_line(call, self.shop.folder) + "\n" for call in calls)
        with self.shop.write("calls", lines).open() as script:
            options = {"popen": {"stdin": script}, "timeout": LONGEST_RUN}
            result = run(*launcher, self.program, **options, **self.variables)
        outcomes = [Outcome(*map(int, line.split())) for line in result.stdout.splitlines()]
        assert (result.status, len(outcomes)) == (0, len(calls)), result.stderr
        return outcomes

    def counted(self, calls):
        """What flopspy counts for each call that LAPACK accepts."""
        accepted = []
        for call, outcome in zip(calls, self.replay(calls, self.shop.spy)):
            if not outcome.is_rejected:
                has_info = parameters(call.routine)[-1].name == "info"
                assert not (has_info and outcome.info), f"{call} ended with info={outcome.info}"
                accepted.append((call, outcome.counted))
        return accepted

    def executed(self, calls):
        output = self.shop.folder / "callgrind.out"
        output.unlink(missing_ok=True)
        self.replay(calls, self.shop.bare, *executed.CALLGRIND, f"--callgrind-out-file={output}")
        flops = executed.flops_of_parts(output)
        assert len(flops) == len(calls)
        return flops
