"""A generalist beside each of its specialists, on that specialist's clips: python specialists.py RUN [MOTIONS...]"""

import sys

from any2track_algos import load_policy
from any2track_algos.common.run_folder import RunFolder
from any2track_algos.distillation.teachers import read_teachers
from any2track_envs import evaluate, load_motions

run = RunFolder(sys.argv[1])
plan = run.read_plan()
motions = {(motion.name, len(motion)): motion for motion in load_motions(sys.argv[2:] or plan.motions, plan.fps)}
print("cluster: SR in % and MPJPE in mm of the specialist, then of the generalist")
for name, teacher in read_teachers(run).items():
    clips = [motions[plan.clips[index][:2]] for index in teacher.clips]
    results = [evaluate(load_policy(path), clips, trials=min(40 * len(clips), 200)) for path in (teacher.run, run)]
    print(f"{name}:", "   ".join(f"{result.sr:5.1f} {result.mpjpe:5.1f}" for result in results))
