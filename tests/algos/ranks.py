"""`any2track train` for torchrun. Each rank then stores what it would have saved, and whether it wrote to the run.

python -m tests.algos.ranks FOLDER TRAIN_ARGUMENTS...
"""

import os
import sys
from pathlib import Path

import numpy as np

from any2track_algos.cli.main import main
from any2track_algos.common.rounds import InRounds

if __name__ == "__main__":
    folder, method, *words = sys.argv[1:]
    out, touched, kept = words[words.index("--out") + 1], [], {}

    def note_writes(event, details):
        if event == "open" and out in str(details[0]) and details[2] & (os.O_WRONLY | os.O_RDWR):
            touched.append(details[0])

    sys.addaudithook(note_writes)
    train = InRounds.train

    def watched(self, envs, budget, run_folder):
        start = self.start

        def remembering(*arguments):
            learner = start(*arguments)
            close = learner.close
            learner.close = lambda: (kept.update(learner.save(), robots=envs.num_envs, steps=budget.steps), close())
            Path(folder, f"{os.environ['RANK']}.pid").write_text(str(os.getpid()))
            return learner

        self.start = remembering
        train(self, envs, budget, run_folder)
        kept.setdefault("failures", envs.env.episodes.sampler.failures)

    InRounds.train = watched
    code = main(["train", method, *words])
    np.savez(Path(folder, f"{os.environ['RANK']}.npz"), **kept, touched=len(touched))
    sys.exit(code)
