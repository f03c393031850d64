"""Turns ratings into tuned models. `training_run.py` is the entry point.

The path of a rating: feedback.py loads it; corpus.py cleans, weighs and splits the data; readiness.py counts whether
it is enough; examples.py builds what each method trains on; stages.py plans the jobs; jobs.py runs each in a process
from trainers/, which alone imports torch; and gate.py tests the result against the current model.
"""
