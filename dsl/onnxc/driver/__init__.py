"""Reads, compiles, checks, transforms and writes: the pipeline that every front end uses."""
