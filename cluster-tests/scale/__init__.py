"""A simulation of large clusters."""
