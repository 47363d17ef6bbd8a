"""Fill a cell from the other rows of its series: before and after it, in its group, and in other groups."""
