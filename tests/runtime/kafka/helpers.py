from streamgauge_services.runtime.log_factory import run_preflight


def get_failures(settings):
    """Return the message of each failed preflight check, by subject."""
    return {subject: message for subject, passed, message in run_preflight(settings, ["chain"]) if not passed}
