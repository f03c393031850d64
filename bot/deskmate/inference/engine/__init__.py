"""Text generation. protocol.py is the interface, which process.py serves with llama.cpp and remote.py with a server.

llama.cpp runs in a child process (child.py), where scheduler.py picks each step's tokens and runner.py computes them.
"""
