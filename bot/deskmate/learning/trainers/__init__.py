"""The training process. It reads a job from a folder and leaves weights there, and knows no database."""
