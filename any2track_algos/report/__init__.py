"""From the finished cells of a matrix to its tables and its page."""
