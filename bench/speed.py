"""Print the four speed ratios alone, in about a minute. Exits with 1 if one misses its target."""

import sys

from contestants import BASELINE, RUNNER, US, Worker
from measures import cpu_targets, ms_per_step
from start import start
from tables import summary

if __name__ == "__main__":
    with Worker(US) as ours, Worker(BASELINE) as loop, Worker(RUNNER) as runner:
        columns = {10: ms_per_step([ours, loop], 10, 31), 300: ms_per_step([ours, runner], 300, 5)}
    targets = start([], quick=True).targets + cpu_targets(columns)
    print(summary(targets))
    sys.exit(not all(target.met for target in targets))
