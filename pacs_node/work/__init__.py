"""The Celery workers. A message only wakes one; what it then does comes from the job table."""
