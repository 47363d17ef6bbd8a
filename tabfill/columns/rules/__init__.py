"""What the observed rows keep: relations between columns, and where a column has no value."""
