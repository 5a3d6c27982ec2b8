"""Solve sparse linear systems on an amgsrv server.

client = amgsrv.Client("http://localhost:8080")
x, report = client.solve(A, b, rtol=1e-10)
"""

from ._client import Client, Job, Matrix
from ._types import Error, NotConverged, Progress, Report

__all__ = ["Client", "Error", "Job", "Matrix", "NotConverged", "Progress", "Report"]
