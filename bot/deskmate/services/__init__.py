"""What staff and students can do, each written once with its permission check and its log entry.

The command line (cli/), chat (chat/commands/) and the console (web/) parse their input, call a service and show the
result. A service usually takes the App, the Actor and a course's id. It opens its transaction with `actor.as_staff`,
and records what it changed with `actor.log`. pauses.py is a short example.
"""
