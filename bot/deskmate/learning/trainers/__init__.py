"""The training process, one module a method. It reads a job from a folder and saves weights there."""
