"""The Python client. It loads none of the server's or the learners' libraries."""

from texcost.client.connection import ServerError, Unreachable
from texcost.client.jobs import JobFailed, Pending
from texcost.client.routes import Client

__all__ = ["Client", "JobFailed", "Pending", "ServerError", "Unreachable"]
