"""Vision-language models as labellers. What they make is model-labelled, and may be wrong in any way."""
