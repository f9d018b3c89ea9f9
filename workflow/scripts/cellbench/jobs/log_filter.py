"""Jobs report their own progress and failures, so Snakemake's account is left out."""

import logging

_CHATTER = ("Assuming unrestricted", "Building DAG", "Using shell", "Conda environments: ignored")
_ECHOES_OF_A_FAILURE = ("CalledProcessError", "Exiting because a job")


class QuietScheduler(logging.Filter):
    has_started = False

    def filter(self, record: logging.LogRecord) -> bool:
        event = str(getattr(record, "event", "") or "")
        if event in ("workflow_started", "run_info", "resources_info", "job_error"):
            return False
        if not self.has_started:
            return not str(record.msg).startswith(_CHATTER)
        if "submitted with SLURM jobid" in str(record.msg):
            return True
        is_echo = any(phrase in str(record.msg) for phrase in _ECHOES_OF_A_FAILURE)
        return record.levelno >= logging.ERROR and not is_echo
