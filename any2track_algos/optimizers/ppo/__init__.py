"""Asymmetric PPO (Schulman et al., 2017) on Stable-Baselines3, for any `Method`."""
