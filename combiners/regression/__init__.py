"""Combining and selecting regressors."""
