"""The trainer that all models share."""
