"""What we added to CMTA. None of it is in the paper, and the paper's configs leave it off."""
