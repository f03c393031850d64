"""What people send the bot: messages, files, announcements and button presses. receive.py sorts each message."""
