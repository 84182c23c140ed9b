from dataclasses import asdict

from memoryhub.approvals.models import Approval, Decision
from memoryhub.approvals.requests import FollowUpJob
from memoryhub.core.transactions import one_transaction, writing
from memoryhub.jobs.models import Job
from memoryhub.jobs.registry import job
from memoryhub.tools import gate
from memoryhub.tools.base import ToolContext
from memoryhub.tools.memory import TOOLS


@job("tools.finish")
def finish(job: Job) -> dict[str, str]:
    """Carry out a memory tool's call that waited for approval."""
    approval = job.scope.get(Approval, job.arguments["approval_id"])
    result = {"decision": approval.decision}
    if approval.decision == Decision.ALLOW and job.result is None:
        with one_transaction():
            gate.perform(
                TOOLS[job.arguments["tool"]],
                ToolContext(
                    job.scope.within(job.arguments.get("metadata")), approval.session, approval.agent
                ),
                approval,
            )
            with writing():
                Job.objects.filter(pk=job.pk).update(result=result)
    if "metadata" in job.arguments:
        # Erasure does not look into a job's arguments, so the metadata goes once it has served.
        with writing():
            arguments = {"tool": job.arguments["tool"], "approval_id": approval.id}
            Job.objects.filter(pk=job.pk).update(arguments=arguments, result=result)
            Approval.objects.filter(pk=approval.pk).update(then=asdict(FollowUpJob(job.name, arguments)))
    return result
