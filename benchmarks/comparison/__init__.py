"""Runs a job in mercer and in its peers, checks that they agree, and times them."""
