"""What the bot posts, in no platform's markup. compose.py chooses the card for a row of the outbox."""
