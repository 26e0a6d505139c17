"""`any2track eval POLICY`"""

import argparse
import json
from collections.abc import Sequence

from any2track_algos.cli.display import print_scores, progress_bar
from any2track_algos.cli.flags import add_trial_flags, parse
from any2track_algos.trained import load_policy
from any2track_envs.evaluation.run import evaluate


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> None:
    parser.usage = "%(prog)s POLICY [options]"
    parser.add_argument("policy", help="a run folder, or a shipped policy such as any2track-lafan1")
    add_trial_flags(parser)
    parser.add_argument("--trials", type=int, help="(default: 500)")
    parser.add_argument("--json", action="store_true", default=False, help="print JSON in place of the table")
    parser.add_argument(
        "--oracle",
        action="store_true",
        default=False,
        help="score the stage that reads privileged values (rma's first)",
    )
    arguments = parse(parser, words)
    as_json, policy = arguments.pop("json"), load_policy(arguments.pop("policy"), oracle=arguments.pop("oracle"))
    with progress_bar("evaluating") as show:
        result = evaluate(policy, **arguments, progress=show)
    if as_json:
        print(json.dumps(result.to_dict()))
        return
    source = " ".join(arguments.get("motions", ["the built-in motions"]))
    print(f"{result.protocol['env']}, on {source} (clips: {result.protocol['clips']})")
    if result.protocol["oracle"]:
        print("An oracle: it reads values that no robot measures.")
    print_scores("category", {**result.by_category, "(all)": result.scores})
