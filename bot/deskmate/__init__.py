"""A course assistant that answers from the documents and shows the page."""
