"""A config and a table in, scored rows out: the split, the features and the cross-fitted models."""
