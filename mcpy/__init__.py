"""A build tool for C and C++ projects that hold device code. Rule packs import `mcpy.api`."""

__version__ = "0.1.0"
