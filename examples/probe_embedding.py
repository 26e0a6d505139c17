"""Plot what a policy's embedding knows of its load and floor: python examples/probe_embedding.py RUN OUT [MOTIONS]

A linear map is fitted on half of the robots, and shown on the other half.
"""

import sys

import gymnasium as gym
import numpy as np
import torch
from matplotlib.figure import Figure

import any2track_envs  # noqa: F401
from any2track_algos import load_policy
from any2track_algos.common.history import HISTORY_STEPS, History
from any2track_algos.method import Moments

ROBOTS = 600
COLUMNS = {"Added torso mass (kg)": 1, "Torso centre, forwards (m)": 2, "Floor friction": 0}  # of `dynamics`

run, out, *motions = sys.argv[1:]
policy = load_policy(run)
task = policy.task.replace(privileged_observations=["dynamics"])
envs = gym.make_vec("Any2Track-G1-All-v0", ROBOTS, motions=motions or None, task=task, privileged=True)
(observations, _), frames, unbroken = envs.reset(seed=0), None, np.ones(ROBOTS, bool)
for _ in range(2 * HISTORY_STEPS):
    actions, frames = policy.predict(observations["policy"], frames)
    observations, _, terminated, truncated, _ = envs.step(actions)
    unbroken &= ~(terminated | truncated)

embeddings = policy.method.embed(Moments(None, History.of(torch.from_numpy(frames[unbroken])))).numpy()
inputs, truth = np.c_[embeddings, np.ones(len(embeddings))], observations["privileged"][unbroken]
guesses, truth = inputs[1::2] @ np.linalg.lstsq(inputs[::2], truth[::2])[0], truth[1::2]

figure = Figure(figsize=(9, 3), layout="constrained")
for axes, (name, column) in zip(figure.subplots(1, len(COLUMNS)), COLUMNS.items(), strict=True):
    real, guess = truth[:, column], guesses[:, column]
    print(name, score := f"R² = {1 - np.mean((guess - real) ** 2) / real.var():.2f}")
    axes.scatter(real, guess, s=6)
    axes.axline((real.mean(), real.mean()), slope=1, color="grey", linewidth=1)
    axes.set(xlabel=name, ylabel="From the embedding", title=score)
figure.savefig(out)
