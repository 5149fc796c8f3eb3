"""Finds the mistakes in a pack that would show late or never: wrong signatures and misspelled hooks."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable, Iterator

from mcpy.base.errors import Diagnostic, diagnostic
from mcpy.packs.capabilities import CMakeScripts
from mcpy.packs.pack import Pack, capabilities_of

# A name counts as misspelled from this similarity on: `compil` does, and `compile_one` does not.
_NEARLY_THE_SAME = 0.85
# A probe sets these on the instance, and packs have lists and methods with names like theirs.
_ANSWERS = {"version", "compiler", "compilers"}


def warnings(pack: Pack) -> list[Diagnostic]:
    problems = [*_problems(pack, Pack)]
    problems += [
        text for found in capabilities_of(pack, CMakeScripts) for text in _problems(found, CMakeScripts)
    ]
    help = "report this to the pack's author"
    return [
        diagnostic("warning", "pack-bug", f"in the pack `{pack.name}`, {text}", help=help)
        for text in problems
    ]


def _problems(instance: object, base: type) -> Iterator[str]:
    known = {name for name in dir(base) if not name.startswith("_")}
    defined = {name for owner in type(instance).__mro__ if owner not in base.__mro__ for name in vars(owner)}
    for name in sorted(defined & known):
        hook = getattr(base, name)
        if inspect.isfunction(hook) and not _accepts_calls_of(getattr(instance, name), hook):
            yield f"`{name}` must be a method that takes {_parameters(hook)}"
    for name in sorted(name for name in defined - known if not name.startswith("_")):
        # A pack that has the correctly named hook too means something else by the similar name.
        if meant := difflib.get_close_matches(name.lower(), known - defined - _ANSWERS, 1, _NEARLY_THE_SAME):
            yield f"mcpy never uses `{name}`: did you mean `{meant[0]}`?"


def _accepts_calls_of(method: Callable[..., object], hook: Callable[..., object]) -> bool:
    """Whether `method` takes the arguments that mcpy gives `hook`: by position, bar the keyword-only ones."""
    _, *parameters = inspect.signature(hook).parameters.values()
    keywords = {parameter.name: None for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY}
    try:
        inspect.signature(method).bind(*[None] * (len(parameters) - len(keywords)), **keywords)
    except TypeError:
        return False
    return True


def _parameters(hook: Callable[..., object]) -> str:
    bare = [
        inspect.Parameter(parameter.name, parameter.kind)
        for parameter in inspect.signature(hook).parameters.values()
    ]
    return f"`{inspect.Signature(bare)}`"
