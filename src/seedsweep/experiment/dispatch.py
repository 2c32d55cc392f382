"""Handing jobs to this machine's workers or to Slurm, and showing how far they are."""

from collections.abc import Sequence

from seedsweep.experiment.reporting import import_report_meanwhile
from seedsweep.planning.plan import Plan
from seedsweep.store.work import WorkFolder
from seedsweep.sweep import local, slurm
from seedsweep.sweep.dashboards import Dashboard
from seedsweep.sweep.jobs import Job
from seedsweep.sweep.progress import Progress


def dispatch(
    jobs: list[Job], plan: Plan, signals: list[int], dashboards: Sequence[Dashboard] = ()
) -> None:
    settings, work = plan.experiment.settings, WorkFolder(jobs[0].root)
    work.open()
    progress = Progress(work, [job.variant.key for job in jobs], plan.workers)
    await_import = import_report_meanwhile()

    def refresh() -> None:
        await_import()
        progress.refresh()
        for dashboard in dashboards:
            dashboard.refresh()

    try:
        if settings.executor == "slurm":
            slurm.run_slurm(jobs, settings.slurm, signals, refresh)
        else:
            gpus: list[str | None] = [*plan.gpus] or [None] * plan.workers
            local.run_local(jobs, gpus, plan.fork_server, signals, refresh)
        work.close()
    finally:
        progress.close()
