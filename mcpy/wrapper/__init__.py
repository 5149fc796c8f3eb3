"""The compile wrapper, which keeps an object that would not change, or else runs the compiler.

It is a process of its own, started once for each compile, so these modules import little.
"""
