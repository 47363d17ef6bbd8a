"""What the pages of `impute --report` and `evaluate --report` share: their layout, tables and plots."""
