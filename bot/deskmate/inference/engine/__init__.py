"""Text generation through llama.cpp."""
