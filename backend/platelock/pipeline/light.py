"""Fit the analysis to the footage's light."""

from __future__ import annotations

from platelock.contract.progress import Progress
from platelock.pipeline.job import Job


def adapt_to_light(job: Job, progress: Progress) -> Job:
    return job
