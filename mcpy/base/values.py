"""Frozen values for the modules that the compile wrapper, or a build with nothing to do, loads.

Importing `dataclasses` or `typing` would make both a fifth to a half slower. `values.pyi` tells the type
checker that a `Value` behaves as a frozen dataclass with keyword arguments.
"""

# A record can hold only plain values: numbers, text, and built-in containers of them.
Plain = object

_CLASSES = {}


class Value:
    def __init_subclass__(cls):
        _CLASSES[cls.__module__, cls.__name__] = cls

    def __init__(self, **fields):
        vars(self).update(fields)

    def __setattr__(self, name, value):
        raise AttributeError(f"{type(self).__name__} is frozen")

    def __repr__(self):
        return f"{type(self).__name__}({vars(self)})"

    def replace(self, **changes):
        return type(self)(**{**vars(self), **changes})

    def to_plain(self):
        """Return this value in a form that a record can hold. A field may itself be a `Value`."""
        nested = {name: field for name, field in vars(self).items() if isinstance(field, Value)}
        return (
            {name: field for name, field in vars(self).items() if name not in nested},
            {
                name: (field.__module__, type(field).__name__, field.to_plain())
                for name, field in nested.items()
            },
        )

    @classmethod
    def from_plain(cls, plain):
        fields, nested = plain
        values = {
            name: _CLASSES[module, kind].from_plain(value) for name, (module, kind, value) in nested.items()
        }
        return cls(**fields, **values)


class ComparableValue(Value):
    """A value that equals any other with the same fields, which must be hashable."""

    def __eq__(self, other):
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self):
        return hash(frozenset(vars(self).items()))
