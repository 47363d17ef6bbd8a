"""From a trained ensemble to fills, intervals and draws."""
