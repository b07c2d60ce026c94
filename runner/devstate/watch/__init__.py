"""Runs a user's program with harness/watch injected, and finds faults in its trace."""
