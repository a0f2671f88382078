"""One module per family of commands. Each has an `app`, and imports its work only when run."""
