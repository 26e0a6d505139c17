"""Training that is killed at random moments, or whose disk fills up.

python -m tests.algos.mishaps kills COUNT [FLAGS OF TRAIN]
unshare --map-root-user --mount python -m tests.algos.mishaps full-disk [FLAGS OF TRAIN]
"""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

from any2track_algos import load_policy
from any2track_algos.cli.main import main
from any2track_algos.common.run_folder import CHECKPOINT, PLAN, RunFolder
from tests.helpers import wait_for

# Saving after every round, so that many kills land in a write.
EAGER = """
import sys
from any2track_algos.cli.main import main
from any2track_algos.common import rounds
rounds._CHECKPOINT_SECONDS = 0
sys.exit(main())
"""


def steps_of(run):
    return int(run.read_arrays(CHECKPOINT)["steps"]) if run.has(CHECKPOINT) else 0


def kills(run, count, *words):
    rng, command = random.Random(0), ["train", *words, "--out", str(run.path)]
    for kill in range(1, int(count) + 1):
        before, resume = steps_of(run), ["--resume"] * run.has(PLAN)
        with subprocess.Popen([sys.executable, "-c", EAGER, *command, *resume, "--minutes", "999"]) as process:
            if kill % 4 != 1:  # the others come during start-up
                wait_for(lambda: steps_of(run) > before or process.poll() is not None)  # noqa: B023
            time.sleep(rng.uniform(0, 6 if kill % 4 == 1 else 2))
            assert process.poll() is None
            process.kill()
        assert steps_of(run) >= before
        print(f"kill {kill}: {steps_of(run):,} steps are kept", "(in a write)" * any(run.path.glob(".*.partial")))
    assert main([*command, "--resume", "--steps", str(steps_of(run) + 1)]) == 0


def full_disk(run, *words):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", run], check=True)
    command = ["train", *words, "--out", str(run.path)]
    assert main([*command, "--steps", "1"]) == 0
    before = (run / CHECKPOINT).read_bytes()
    with suppress(OSError):
        (run / "ballast").write_bytes(bytes(2**26))
    with (run / "ballast").open("r+b") as ballast:  # room for the plan and the policy, but for no second checkpoint
        ballast.truncate((run / "ballast").stat().st_size - len(before) * 3 // 4)
    more = [*command, "--resume", "--steps", str(steps_of(run) + 1)]
    assert main(more) == 2
    assert (run / CHECKPOINT).read_bytes() == before and load_policy(run)
    (run / "ballast").unlink()
    assert main(more) == 0 and (run / CHECKPOINT).read_bytes() != before


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        {"kills": kills, "full-disk": full_disk}[sys.argv[1]](RunFolder(folder), *sys.argv[2:])
