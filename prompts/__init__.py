"""The templates that the model is given."""
