"""Makes chat reliable: a message is handled once and its reply is posted once, even across a crash.

A message is stored in the inbox together with a job, and a worker runs the job. Its reply is stored in the outbox, and
another job posts it. chat/ supplies the jobs' functions and the platforms.
"""
