"""The paper's results, for comparison."""
