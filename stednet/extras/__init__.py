"""What we added to St-EDNet. None of it is in the paper, and the paper's configs leave it off."""
