"""`mcpy fetch`. Only planning shows which parts of a toolkit a build needs, so this plans it."""

from mcpy import pipeline
from mcpy.base.reporting import Reporter, Result
from mcpy.manifest import roots
from mcpy.model.request import Request
from mcpy.run.lock import BuildLock


def fetch(start: str, request: Request, reporter: Reporter) -> Result:
    with roots.in_project(start), BuildLock(reporter) as lock:
        plan = pipeline.plan_and_write(request, lock, reporter)
    reporter.status("Fetched", f"all that a build for {plan.summary.accel or 'no accelerator'} needs")
    return plan.configured
