"""The HTML report: a `Recorder` observes each evaluation, and `write_report` renders them."""

lazy from streamgauge.report.page import write_report
lazy from streamgauge.report.recorder import Recorder

__all__ = ["Recorder", "write_report"]
