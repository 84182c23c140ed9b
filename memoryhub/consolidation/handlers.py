from memoryhub.consolidation import passes
from memoryhub.jobs.registry import every, job

job(passes.NAME)(passes.run)
every(15)(passes.queue_due)
