"""What runs without being asked: the workers of the job queues, and the tasks that run by the clock."""
