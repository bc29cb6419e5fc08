"""A trained pipeline from image to decision, and its file."""
