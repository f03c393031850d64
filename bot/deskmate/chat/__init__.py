"""The bot in chat. slack/ and discord/ speak to the platforms, and all the rest is the same for both.

A question goes from a platform's gateway.py through incoming/receive.py to incoming/questions.py, and its reply
through posts/compose.py back to the platform. background/queues.py lists the jobs that lie between them.
"""
