"""The use cases behind every interface, and the worker that runs their jobs."""
