"""Train Stable-Baselines3's PPO, unchanged, and score it: python examples/stock_ppo.py [STEPS]

It shows the plumbing. PPO needs far more steps than a CPU gives before it tracks well.
"""

import sys

import gymnasium as gym
from stable_baselines3 import PPO

import any2track_envs

env = gym.make("Any2Track-G1-Tracking-v0")
model = PPO("MlpPolicy", env, policy_kwargs={"log_std_init": -2}, verbose=1)
model.learn(int(sys.argv[1]) if len(sys.argv) > 1 else 20_000)
print(any2track_envs.evaluate(model, trials=20))
