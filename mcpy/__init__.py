"""A build tool for C and C++ projects that hold device code. Rule packs import `mcpy.api`.

`load` and `load_inline` build a Python module and import it. They raise `BuildError`.
"""

__version__ = "0.2.0"
__all__ = ["BuildError", "load", "load_inline"]


def __getattr__(name: str) -> object:
    # Every command imports this package, and no command needs these names. `__init__.pyi` has their types.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__("mcpy.build_on_import.load_module", fromlist=[name]), name)
