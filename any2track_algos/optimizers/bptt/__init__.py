"""Policy gradients by backpropagation through a learned world model.

The idea is that of SuperTrack (Fussell et al., 2021) and SuperMimic (Liao et al., arXiv 2610.28480).
"""
