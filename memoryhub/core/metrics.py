"""Request timings of this process. The gauges that come from the database are in `web.metrics`."""

from prometheus_client import CollectorRegistry, Histogram

registry = CollectorRegistry()
request_seconds = Histogram(
    "memoryhub_request_seconds",
    "Time to answer a request, in this process.",
    ["route", "method", "status"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
    registry=registry,
)
