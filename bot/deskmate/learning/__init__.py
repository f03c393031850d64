"""From ratings to a model in service: the data, the stages and the gate. Nothing here imports torch."""
