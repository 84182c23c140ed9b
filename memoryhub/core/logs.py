"""One JSON object a line, with no memory text and no secret in it.

An exception's message can quote either, so only its type and frames are logged. So can a library's message
(Django's hold the path, and with it an invitation's secret), so only its place in the source is logged.
"""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

# In a worker, this is the job's id.
request_id: ContextVar[str] = ContextVar("request_id", default="")

# The loggers whose messages are safe to keep: ours, and those that speak only of connections.
QUOTABLE = ("memoryhub", "celery.worker.consumer.consumer")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        quotable = record.name.startswith(QUOTABLE)
        line: dict[str, object] = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage() if quotable else f"See {record.pathname}:{record.lineno}.",
            **getattr(record, "fields", {}),
        }
        if request_id.get():
            line["request_id"] = request_id.get()
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = type(error).__qualname__
            if cause := error.__cause__:
                line["cause"] = getattr(cause, "sqlite_errorname", type(cause).__qualname__)
            frames = traceback.extract_tb(error.__traceback__)
            line["traceback"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(line)
