"""Teachers that an optimizer trains, and a student that learns from them by DAgger."""
