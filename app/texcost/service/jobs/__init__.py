"""Durable background work: a module for each kind of job, and the machinery that runs them."""
