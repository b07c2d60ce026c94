"""Joins the steps into the check of one node, from its options to its exit code."""
