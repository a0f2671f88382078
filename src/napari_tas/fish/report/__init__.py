"""Pictures of counted fields, and the report of a sample."""
