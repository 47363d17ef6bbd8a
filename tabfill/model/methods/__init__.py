"""What each method computes, as pure functions of arrays."""
