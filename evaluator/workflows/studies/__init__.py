"""The paper's experiments. Each is a list of jobs, a summary of their rows, and a figure."""
