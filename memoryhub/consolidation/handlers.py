from memoryhub.consolidation import by_rule, checking, passes, proposing, reading
from memoryhub.consolidation.models import Proposal
from memoryhub.core.transactions import writing
from memoryhub.jobs.models import Job
from memoryhub.jobs.registry import every, job

job(passes.NAME)(passes.run)
every(15)(passes.queue_due)


@job(checking.JOB)
def check(job: Job) -> None:
    """Check a proposal that was too long to check within its request, and then put it to the rules."""
    rows = job.scope.rows(Proposal).filter(pk=job.arguments["proposal"], status=Proposal.Status.OPEN)
    for proposal in reading.with_hunks(rows):
        reading.mark_stale([proposal], job.scope)
        checking.check_unsure(job, proposal)
        with writing():
            rows.update(stake=proposing.stake_of(reading.waiting(proposal)))
        by_rule.apply_rules(job.scope, proposal.id)
