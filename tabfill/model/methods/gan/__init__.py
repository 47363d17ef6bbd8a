"""The methods of the two papers, and two of their baselines."""
