"""The shipped matrices, and the paper's results for comparison."""
