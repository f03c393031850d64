"""Reading, storing and searching a course's documents."""
