"""What every part needs: errors, files, workers, users' YAML and random numbers."""
