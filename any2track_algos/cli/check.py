"""`any2track check POLICY --against FILE.json`"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from any2track_algos.cli.display import print_table, progress_bar
from any2track_algos.cli.flags import add_import_flag, add_motion_flags, parse
from any2track_algos.conditions import HEADLINE_METRICS
from any2track_algos.gate import Baseline, Finding, Tolerance, varied
from any2track_algos.trained import load_policy
from any2track_envs.motion.loading import load_motions
from any2track_envs.presets import short_name


def run(parser: argparse.ArgumentParser, words: Sequence[str], started: float) -> int:
    given = _parse(parser, words)
    policy, path, update = load_policy(given.pop("policy")), given.pop("against").expanduser(), given.pop("update")
    if not (update or path.exists()):
        raise FileNotFoundError(f"no such baseline: {path}; record one with --update")
    if not update and (changed := sorted(given.keys() - {"motions", "fps"})):
        raise ValueError(f"--{changed[0]} is the baseline's to say; change it with --update")
    baseline = (Baseline.read(path) if path.exists() else Baseline()).replace(**given)
    motions = load_motions(baseline.motions, baseline.fps)
    fingerprint = baseline.fingerprint_with(motions)
    comparable = baseline.fingerprint == fingerprint and baseline.conditions.keys() <= baseline.scores.keys()
    if not (update or comparable):
        raise ValueError(f"{path} was recorded on other motions, trials or conditions; restore those, or --update it")
    with progress_bar("checking") as show:
        scores = baseline.measure(policy, motions, show)
    renewed = baseline.replace(scores=scores, fingerprint=fingerprint)
    _print(findings := (baseline if comparable else renewed).compare(scores))
    if update:
        renewed.write(path)
        print(f"Recorded {path}.")
        return 0
    worse = sum(finding.is_worse for finding in findings)
    verdict = f"FAILED: {worse} of {len(findings)} scores are worse than" if worse else "Passed: every score is within"
    print(f"{verdict} what {path} allows.")
    return 1 if worse else 0


def _parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> dict[str, Any]:
    parser.usage, parser.argument_default = "%(prog)s POLICY --against FILE.json [options]", argparse.SUPPRESS
    parser.epilog = "Exit code: 0 if it passes, 1 if a score is worse, 2 if it could not be checked."
    parser.add_argument("policy", help="a run folder, or a shipped policy")
    parser.add_argument("--against", type=Path, required=True, metavar="FILE.json", help="the baseline")
    parser.add_argument("--update", action="store_true", default=False, help="record the baseline instead")
    add_motion_flags(parser, "the baseline's, at first the built-in clips")
    add_import_flag(parser)
    first, group = Baseline(), parser.add_argument_group("with --update; what is not given stays as it is")
    group.add_argument("--trials", type=int, help=f"per condition (at first {first.trials})")
    group.add_argument("--seed", type=int, help=f"of the trials (at first {first.seed})")
    group.add_argument("--conditions", nargs="+", metavar="ENV", help=f"(at first {' '.join(first.conditions)})")
    group.add_argument(
        "--tolerance",
        nargs=3,
        type=float,
        metavar=tuple(HEADLINE_METRICS.values()),
        help=f"points of SR, and percent of each error (at first {' '.join(str(v) for _, v in first.tolerance)})",
    )
    given = parse(parser, words)
    if "conditions" in given:
        given["conditions"] = {env: varied(env) for env in map(short_name, given["conditions"])}
    if "tolerance" in given:
        given["tolerance"] = Tolerance(**dict(zip(Tolerance.model_fields, given["tolerance"], strict=True)))
    return given


def _print(findings: list[Finding]) -> None:
    rows = [
        [
            found.condition,
            HEADLINE_METRICS[found.metric],
            *("-" if value is None else f"{value:.2f}" for value in (found.recorded, found.limit, found.measured)),
            "WORSE" if found.is_worse else "ok",
        ]
        for found in findings
    ]
    caption = "SR in %, MPJPE in mm, MPJVE in mm per frame"
    print_table(["condition", "metric", "baseline", "limit", "now", ""], rows, caption)
