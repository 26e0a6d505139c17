"""`any2track demo`"""

import argparse
import sys
import webbrowser
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from any2track_algos.cli.display import print_scores, progress_bar, training_note
from any2track_algos.cli.play import record
from any2track_algos.common.training_envs import CURVES
from any2track_algos.conditions import TABLE_V_CONDITIONS
from any2track_algos.trained import load_policy
from any2track_algos.training import Progress, train
from any2track_envs.evaluation.run import MAX_TRIALS, evaluate, trial_config
from any2track_envs.motion.library import Library
from any2track_envs.motion.loading import load_motions
from any2track_envs.validation import check_count
from any2track_envs.view.performance import Performance

_REPLAYED = "turn_walking"


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> None:
    parser.add_argument("--minutes", type=float, default=2.4, help="of training (default: %(default)s)")
    parser.add_argument("--trials", type=int, default=100, help="per condition (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", metavar="RUN", help="the run's folder (default: a new one under runs/)")
    arguments = parser.parse_args(words)
    check_count("trials", arguments.trials, most=MAX_TRIALS)
    history: list[Progress] = []
    with progress_bar("training") as show:

        def report(now: Progress) -> None:
            history.append(now)
            show(now.spent, training_note(now))

        folder = train(
            "bptt", minutes=arguments.minutes, seed=arguments.seed, out=arguments.out, started=started, report=report
        )
    _plot(history, plot := folder / "learning_curve.png")
    policy, scores = load_policy(folder), {}
    for env in TABLE_V_CONDITIONS:
        with progress_bar(f"evaluating {env}") as show:
            scores[env] = evaluate(policy, env=env, trials=arguments.trials, progress=show).scores
    print(f"Trained from scratch on the built-in clips, without disturbances, for {history[-1].steps:,} steps.")
    print_scores("condition", scores)
    clips = Library([clip for clip in load_motions() if clip.name == _REPLAYED])
    performance = Performance(clips, policy, trial_config("Tracking", 0, policy.task, {}))
    record(replay := folder / "replay.html", performance, meshes=None)
    print(f"Run: {folder}\nLearning curve: {plot}\nReplay, for a browser: {replay}")
    if sys.stdout.isatty():
        webbrowser.open(replay.absolute().as_uri())


def _plot(history: list[Progress], path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")  # a bare Figure needs no display
    figure.suptitle("Training, with exploration noise")
    for axes, (name, title) in zip(figure.subplots(1, len(CURVES)), CURVES.items(), strict=True):
        axes.plot([now.seconds for now in history], [now.measures[name] for now in history])
        axes.set(xlabel="Seconds", ylabel=title, xlim=(0, None), ylim=(0, None))
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=130)
