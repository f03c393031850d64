"""The staff's queue of questions, and the lessons that staff write or import.

A referral brings a question before staff, and referrals.py files it under a ticket with others like it. Staff settle
the ticket, usually with a ruling, through services/tickets.py, and notifications.py tells the askers. Whether a ruling
is reused for a later question is decided in reusable.py when it is made, and in answering/reuse.py when that is asked.
"""
