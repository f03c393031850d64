"""What the bot does in chat, for students and for staff, alike on every platform."""
