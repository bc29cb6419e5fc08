"""Tables, their queries, and blobs. Each query takes the connection of its caller's transaction."""
