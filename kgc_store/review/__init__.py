"""What people do with a job's results: question them, export them, audit the facts, and give verdicts."""
