"""Texture descriptors: an image in, a named vector out."""
