"""The leaderboard: frozen tracks, entries as folders, a check that recomputes them, and a static site."""
