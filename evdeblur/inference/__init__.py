"""Running a method on a recording."""
