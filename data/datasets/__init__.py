"""One loader for each published dataset. docs/datasets.md marks which facts are confirmed."""
