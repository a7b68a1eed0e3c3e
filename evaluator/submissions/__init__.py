"""The ways in. Each ends in a `Submission`, which becomes `ConceptScores` before any metric sees it."""
