"""Fetches other runtimes, drivers and libraries, and checks under each combination of them."""
