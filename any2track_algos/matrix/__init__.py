"""Training and scoring every method, seed and condition of a matrix, as cells that are each done once."""
