"""`--with TOOL`: running a program under a sanitizer, a profiler or another tool."""

from mcpy.base.reporting import Reporter
from mcpy.model.request import Options, Request


def tool_words(request: Request, options: Options, reporter: Reporter) -> list[str]:
    """Return the words that start a program under the tool, which is installed if need be."""
    if not options.tool:
        return []

    from mcpy.verbs.toolkit import ProjectToolkits

    toolkits, (name, *arguments) = ProjectToolkits(request, reporter), options.tool
    return [toolkits.find(name)[0], *toolkits.arguments(name), *arguments]
