"""Launchers run compiles through a cache or a cluster. The plan is the same with or without one."""
